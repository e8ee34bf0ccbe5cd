"""Operators that slice, join, pad and rearrange."""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from ...linalg import views
from ...linalg.code import require
from ...linalg.scalars import Scalar
from ...linalg.sizes import (
    Size,
    at_least,
    at_most,
    clamp,
    divide_up,
    equal,
    less,
    maximum,
    minimum,
    select,
)
from ...linalg.tensors import Shape, Tensor, can_fold, generate
from ...linalg.views import narrow, replaced, reshape, transpose
from ..registry import (
    Integers,
    Node,
    by_axis,
    fixed_axis,
    from_end,
    integer,
    integers,
    one_of,
    operator,
)
from .shapes import valid_shape


@operator("Transpose")
def _transpose(x: Tensor, *, perm: Sequence[int] | None = None) -> Tensor:
    return transpose(x, range(x.rank)[::-1] if perm is None else perm)


@operator("Concat")
def concat(*inputs: Tensor, axis: int) -> Tensor:
    """Joins tensors."""
    return views.concatenate(inputs, fixed_axis(axis, inputs[0].rank))


def _slice_axis(size: Size, start: Size, end: Size, step: Size) -> tuple[Size, Size, Size]:
    """Returns the first index, the count and the step."""
    require(1 - equal(step, 0), "steps that are not 0")
    back = less(step, 0)
    step = clamp(step, -(2**40), 2**40)
    first = clamp(from_end(start, size), 0, size - back)
    last = clamp(from_end(end, size), -back, size - back)
    # To ONNX Runtime, and so to exporters, the largest integer is an open end in both directions.
    last = select(back * maximum(equal(end, 2**31 - 1), equal(end, 2**63 - 1)), -1, last)
    length = select(back, maximum(first, last) - last, maximum(last, first) - first)
    return first, divide_up(at_least(length, 0), at_least(select(back, -step, step), 1)), step


@operator("Slice")
def _slice(
    x: Tensor, starts: Integers, ends: Integers, axes: Integers = None, steps: Integers = None
) -> Tensor:
    count = len(integers(starts))
    chosen = integers(axes) or range(count)
    bounds = (
        by_axis(chosen, integers(starts), [0] * x.rank),
        by_axis(chosen, integers(ends), x.shape),
        by_axis(chosen, integers(steps) or [1] * count, [1] * x.rank),
    )
    firsts, sizes, strides = zip(*map(_slice_axis, x.shape, *bounds), strict=True)
    return views.strided(x, firsts, sizes, strides)


def split_sizes(x: Tensor, axis: int, sizes: Shape) -> list[Tensor]:
    """Cuts an axis into parts of these sizes."""
    sizes = valid_shape(sizes)
    require(equal(sum(sizes), x.shape[axis]), f"parts that add up to {x.shape[axis]}")
    starts = itertools.accumulate(sizes, initial=0)
    return [narrow(x, axis, start, size) for start, size in zip(starts, sizes, strict=False)]


@operator("Split", ignores=["num_outputs"])
def _split(x: Tensor, split: Integers = None, *, axis: int, node: Node) -> tuple[Tensor, ...]:
    axis, count = fixed_axis(axis, x.rank), len(node.outputs)
    part = divide_up(x.shape[axis], count)
    sizes = integers(split) or [*[part] * (count - 1), x.shape[axis] - part * (count - 1)]
    return tuple(split_sizes(x, axis, sizes))


@operator("Tile")
def _tile(x: Tensor, repeats: Tensor) -> Tensor:
    counts = valid_shape(repeats.sizes())
    pairs = list(zip(counts, x.shape, strict=True))
    shape = [count * size for count, size in pairs]
    if x.known is not None and can_fold(shape):
        return Tensor.of(np.tile(x.known, counts), x.dtype)
    if all(1 in pair for pair in pairs):
        return views.broadcast_to(x, shape)

    def element(at: Shape) -> Scalar:
        return x.at(*(i if k == 1 else i % n for i, (k, n) in zip(at, pairs, strict=True)))

    return generate(shape, element)


def _reflect(index: Size, size: Size) -> Size:
    period = maximum(2 * size - 2, 1)
    return minimum(index % period, period - index % period)


@operator("Pad")
def _pad(
    x: Tensor, pads: Integers, value: Any = None, axes: Integers = None, *, mode: str = "constant"
) -> Tensor:
    amounts, chosen = integers(pads), integers(axes) or range(x.rank)
    before = by_axis(chosen, amounts[: len(chosen)], [0] * x.rank)
    after = by_axis(chosen, amounts[len(chosen) :], [0] * x.rank)
    if mode == "constant":
        if isinstance(value, Tensor) and value.count != 0:
            value = reshape(value, []).at() if value.known is None else value.known.flat[0]
        filler = 0 if value is None or isinstance(value, Tensor) else value
        return views.pad(x, before, after, filler)
    ways = {
        "edge": lambda i, n: clamp(i, 0, n - 1),
        "wrap": lambda i, n: i % n,
        "reflect": _reflect,
    }
    source = one_of("mode", mode, ways)
    x = views.pad(x, *([minimum(n, 0) for n in side] for side in (before, after)))
    sides = [
        (maximum(a, 0), n, maximum(b, 0)) for a, n, b in zip(before, x.shape, after, strict=True)
    ]

    def element(at: Shape) -> Scalar:
        pairs = zip(at, sides, strict=True)
        return x.at(*(i if a + b == 0 else source(i - a, n) for i, (a, n, b) in pairs))

    return generate([sum(each) for each in sides], element)


@operator("DepthToSpace")
def _depth_to_space(x: Tensor, *, blocksize: int, mode: str = "DCR") -> Tensor:
    batch, depth, height, width = x.shape
    channels, block = depth // blocksize**2, [blocksize, blocksize]
    ways = {
        "DCR": ([*block, channels], [0, 3, 4, 1, 5, 2]),
        "CRD": ([channels, *block], [0, 1, 4, 2, 5, 3]),
    }
    split, order = one_of("mode", mode, ways)
    moved = transpose(reshape(x, [batch, *split, height, width]), order)
    return reshape(moved, [batch, channels, height * blocksize, width * blocksize])


@operator("SpaceToDepth")
def _space_to_depth(x: Tensor, *, blocksize: int, mode: str = "DCR") -> Tensor:
    batch, channels, height, width = x.shape
    height, width = height // blocksize, width // blocksize
    order = one_of("mode", mode, {"DCR": [0, 3, 5, 1, 2, 4], "CRD": [0, 1, 3, 5, 2, 4]})
    moved = transpose(reshape(x, [batch, channels, height, blocksize, width, blocksize]), order)
    return reshape(moved, [batch, channels * blocksize**2, height, width])


@operator("Trilu", "com.microsoft.Trilu")
def _trilu(x: Tensor, k: Tensor | None = None, *, upper: int = 1) -> Tensor:
    shift = 0 if k is None else integer(k)

    def element(at: Shape, own: Scalar) -> Scalar:
        offset = at[-1] - at[-2]
        kept = at_most(shift, offset) if upper else at_most(offset, shift)
        return Scalar.of(kept, np.dtype(bool)).choose(own, 0)

    return generate(x.shape, element, (x, range(x.rank)))


@operator("ReverseSequence")
def reverse_sequence(x: Tensor, lengths: Tensor, *, batch_axis: int, time_axis: int) -> Tensor:
    """Reverses the start of each sequence."""

    def element(at: Shape, length: Scalar) -> Scalar:
        time, count = at[time_axis], length.size()
        return x.at(*replaced(at, time_axis, select(less(time, count), count - 1 - time, time)))

    return generate(x.shape, element, (views.conform(lengths, [x.shape[batch_axis]]), [batch_axis]))
