"""Pools."""

import functools
import math
from collections.abc import Sequence
from typing import Any

from ...linalg.code import require
from ...linalg.elements import BOOL, INT64
from ...linalg.reductions import accumulator, fold_windows, mean, neutral, reduce
from ...linalg.scalars import Scalar
from ...linalg.sizes import Size, at_most, clamp, divide_up, equal, less, minimum, product
from ...linalg.tensors import Axes, Shape, Tensor, empty, full, generate, generic
from ...linalg.views import along
from ..registry import Node, operator
from ..windows import Slide, Window, pad_for
from .quantization import on_real_values


def _pool(x: Tensor, slides: Sequence[Slide], combiner: str, window: Window) -> Tensor:
    start, rank = neutral(combiner, x), x.rank
    padded = pad_for(x, slides, start, overhangs=bool(window.ceil_mode))
    read: Axes = [0, 1, *(each.expression(2 + i, rank + i) for i, each in enumerate(slides))]
    loops = rank + len(slides)
    extent = empty([each.kernel for each in slides], x.dtype), range(rank, loops)
    init = accumulator([*x.shape[:2], *(each.count for each in slides)], start, x)
    inputs, outputs = [(padded, read), extent], [(init, range(rank))]
    return generic(loops, inputs, outputs, lambda a, _, b: b.apply(combiner, a))[0]


def _window_sizes(slide: Slide, counts_padding: bool, like: Tensor) -> Any:
    """How many elements each window of one axis averages: a number if that is always the same."""
    low, high = (-slide.before, slide.size + slide.after) if counts_padding else (0, slide.size)

    def count_before(end: Size, window: Size) -> Size:
        return clamp(divide_up(end - slide.source(window, 0), slide.dilation), 0, slide.kernel)

    def size(window: Size) -> Size:
        return count_before(high, window) - count_before(low, window)

    if size(0) == slide.kernel == size(slide.count - 1):
        return slide.kernel
    return generate([slide.count], lambda at: Scalar.of(size(at[0]), like.dtype))


@operator("AveragePool", widens=True)
def average_pool(x: Tensor, *, window: Window, count_include_pad: int = 0) -> Tensor:
    """What overhangs the padding is never counted."""
    slides = window.slides(x.shape[2:])
    for each in slides if window.ceil_mode and count_include_pad else ():
        if each.dilation > 1:
            why = "ONNX's reference and ONNX Runtime count differently"
            require(equal(each.overhang, each.after), f"no dilated window to overhang, which {why}")
    divisor: Any = product(window.kernel_shape)
    if window.ceil_mode or not count_include_pad:
        sizes = [_window_sizes(each, bool(count_include_pad), x) for each in slides]
        divisor = math.prod(
            along(size, axis, x.rank) if isinstance(size, Tensor) else size
            for axis, size in enumerate(sizes, 2)
        )
    return _pool(x, slides, "add", window).apply("divide", divisor)


@operator("LpPool", widens=True)
def _lp_pool(x: Tensor, *, window: Window, p: int) -> Tensor:
    slides = window.slides(x.shape[2:])
    return _pool(abs(x).apply("power", p), slides, "add", window).apply("power", 1 / p)


@operator("MaxPool", widens=True)
def _max_pool(
    x: Tensor, *, window: Window, storage_order: int = 0, node: Node
) -> tuple[Tensor, ...]:
    slides = window.slides(x.shape[2:])
    largest = on_real_values(x, lambda values: _pool(values, slides, "maximum", window))
    if not any(node.outputs[1:]):
        return (largest,)

    def step(at: Shape, offsets: Shape, best: Scalar, found: Scalar) -> list[Scalar]:
        place = [each.source(i, j) for each, i, j in zip(slides, at[2:], offsets, strict=True)]
        pairs = list(zip(place, x.shape[2:], strict=True))
        inside = functools.reduce(minimum, (minimum(at_most(0, i), less(i, n)) for i, n in pairs))
        element = x.at(*at[:2], *(clamp(i, 0, n - 1) for i, n in pairs))
        flat = at[0] * x.shape[1] + at[1]
        for index, size in pairs[:: -1 if storage_order else 1]:
            flat = flat * size + index
        wins = Scalar.of(inside, BOOL) & ((element > best) | (found < 0))
        return [wins.choose(element, best), wins.choose(Scalar.of(flat), found)]

    inits = [accumulator(largest.shape, 0, x), full(largest.shape, Scalar.of(-1), INT64)]
    return largest, fold_windows(inits, window.kernel_shape, step)[1]


@operator("GlobalAveragePool", widens=True)
def global_average_pool(x: Tensor) -> Tensor:
    """Averages each channel."""
    return mean(x, range(2, x.rank))


@operator("GlobalMaxPool", widens=True)
def _global_max_pool(x: Tensor) -> Tensor:
    return reduce(x, "maximum", range(2, x.rank))


@operator("GlobalLpPool", widens=True)
def _global_lp_pool(x: Tensor, *, p: int) -> Tensor:
    return reduce(abs(x).apply("power", p), "add", range(2, x.rank)).apply("power", 1 / p)
