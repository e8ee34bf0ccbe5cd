"""Convolutions."""

from collections.abc import Sequence
from typing import Any

from ...linalg.code import code, require
from ...linalg.elements import BOOL, FLOAT32
from ...linalg.reductions import accumulator, fold_window, multiply_add
from ...linalg.scalars import Scalar
from ...linalg.sizes import Size, clamp, equal, less, maximum, minimum, product
from ...linalg.tensors import Shape, Tensor, full, generate, typed
from ...linalg.views import (
    along,
    conform,
    count_dynamic,
    flip,
    insert,
    pad,
    replaced,
    reshape,
    transpose,
)
from ..registry import operator
from ..windows import Slide, Window, pad_for
from .quantization import on_codes
from .shapes import valid_shape


def _split_groups(x: Tensor, axis: int, groups: int) -> Tensor:
    return reshape(x, replaced(x.shape, axis, groups, x.shape[axis] // groups))


def _unfold(x: Tensor, slides: Sequence[Slide], element: Any) -> Tensor:
    """Turns each of the first spatial axes into two: the window, and the offset in it."""
    rest = [0] * (x.rank - 2 - len(slides))
    before, after = [each.before for each in slides], [each.after for each in slides]
    x = pad(x, [0, 0, *before, *rest], [0, 0, *after, *rest], element)
    end = 2 + 2 * len(slides)

    def read(at: Shape) -> Scalar:
        pairs = zip(slides, at[2:end:2], at[3:end:2], strict=True)
        return x.at(*at[:2], *(each.source(i, j) + each.before for each, i, j in pairs), *at[end:])

    unfolded = [size for each in slides for size in (each.count, each.kernel)]
    return generate([*x.shape[:2], *unfolded, *x.shape[2 + len(slides) :]], read)


def slide_weights(x: Tensor, weight: Tensor, slides: Sequence[Slide], groups: int) -> Tensor:
    """Convolves `[N, C, ...]` with `[M, C / groups, ...]`."""
    x = conform(x, replaced(x.shape, 1, weight.shape[1] * groups))
    shape = [x.shape[0], weight.shape[0], *(each.count for each in slides)]
    # The kernels slide along two axes. They take any other as more images and more channels.
    unfolded, sliding = slides[:-2], slides[-2:]
    if unfolded:
        x = on_codes(x, lambda data, zero: _unfold(data, unfolded, zero))
    if count_dynamic([size for each in sliding for size in (each.before, each.after)]):
        x = on_codes(x, lambda data, zero: pad_for(data, sliding, zero))
    else:
        x = pad_for(x, sliding, 0)
    if groups == 1 and len(slides) == 2 and x.dtype == FLOAT32:
        return _named_convolution(x, weight, accumulator(shape, 0, x), slides)

    # The loops are the result's axes, the input's channel and the offsets.
    channels = [1] if groups == 1 else [1, 2]
    first = channels[-1] + 1
    depth = first + len(slides)
    offsets = range(depth + 1, depth + 1 + len(slides))
    read: list[Any] = [0, *channels[:-1], depth]
    for i, each in enumerate(slides):
        loops = first + i, offsets[i]
        read += loops if i < len(unfolded) else [each.expression(*loops)]
    grouped = shape
    if groups != 1:
        x, weight = _split_groups(x, 1, groups), _split_groups(weight, 0, groups)
        grouped = replaced(shape, 1, *weight.shape[:2])
    operands = (x, read), (weight, [*channels, depth, *offsets])
    return reshape(multiply_add(offsets.stop, *operands, grouped, range(depth)), shape)


def _named_convolution(x: Tensor, weight: Tensor, init: Tensor, slides: Sequence[Slide]) -> Tensor:
    strides, dilations = [each.stride for each in slides], [each.dilation for each in slides]
    text = (
        f"linalg.conv_2d_nchw_fchw {{dilations = dense<{dilations}> : vector<2xi64>, "
        f"strides = dense<{strides}> : vector<2xi64>}} "
        f"ins({typed([x, weight])}) outs({typed([init])}) -> {init.type}"
    )
    return init.renamed(code().emit(text))


def add_bias(y: Tensor, bias: Tensor | None) -> Tensor:
    """Adds one number to each channel."""
    return y if bias is None else y + along(conform(bias, [y.shape[1]]), 1, y.rank)


def find_slides(x: Tensor, weight: Tensor, window: Window) -> list[Slide]:
    """Returns the geometry of a convolution."""
    conform(weight, [*weight.shape[:2], *(window.kernel_shape or weight.shape[2:])])
    return window.slides(x.shape[2:], weight.shape[2:])


@operator("Conv", widens=True)
def convolve(
    x: Tensor, weight: Tensor, bias: Tensor | None = None, *, window: Window, group: int = 1
) -> Tensor:
    """Over any number of axes."""
    slides = find_slides(x, weight, window)
    return add_bias(slide_weights(x, weight, slides, group), bias)


def _spread(x: Tensor, strides: Shape, before: Shape, after: Shape, element: Any) -> Tensor:
    """Puts the elements of the spatial axes `strides` apart, with padding around them."""
    low, high = ([0, 0, *(maximum(n, 0) for n in side)] for side in (before, after))
    steps = [1, 1, *strides]
    shape = [a + (n - 1) * s + 1 + b for a, n, s, b in zip(low, x.shape, steps, high, strict=True)]
    spread = insert(x, full(shape, Scalar.of(element, x.dtype), x.dtype), low, steps)
    return pad(spread, *([0, 0, *(minimum(n, 0) for n in side)] for side in (before, after)))


@operator("ConvTranspose", widens=True)
def convolve_transposed(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    *,
    window: Window,
    group: int,
    output_padding: Sequence[int] = (),
    output_shape: Sequence[int] = (),
) -> Tensor:
    """A convolution of the input, spread out over zeros, with the mirrored weight."""
    rank = x.rank - 2
    kernel = window.kernel_shape or weight.shape[2:]
    weight = conform(weight, [x.shape[1], weight.shape[1], *kernel])
    steps, before, after = window.steps(rank), [], []
    for axis, (stride, dilation) in enumerate(steps):
        size, reach = x.shape[2 + axis], (weight.shape[2 + axis] - 1) * dilation
        extra: Size = output_padding[axis] if output_padding else 0
        whole = (size - 1) * stride + reach + 1 + extra
        cuts = window.given_padding(axis)
        if output_shape or window.keeps_size:
            excess = whole - (output_shape[axis - rank] if output_shape else size * stride)
            cuts = window.share(maximum(excess, 0))
            extra += maximum(-excess, 0) if output_shape else 0
        before.append(reach - cuts[0])
        after.append(reach - cuts[1] + extra)

    def spread(data: Tensor, zero: Any = 0) -> Tensor:
        return _spread(data, [stride for stride, _ in steps], before, after, zero)

    # The compiler's own transposed convolution skips the zeros, but needs fixed sizes.
    is_plain = rank <= 2 and not count_dynamic(x.shape[2:])
    is_plain &= all(less(amount, 0) == 0 for amount in before + after)
    x = spread(x) if is_plain else on_codes(x, spread)
    flipped = on_codes(weight, lambda data, _: flip(data, range(2, data.rank)), keeps_channels=True)
    grouped = _split_groups(flipped, 0, group)
    swapped = transpose(grouped, [0, 2, 1, *range(3, grouped.rank)])
    weight = reshape(swapped, [group * swapped.shape[1], *swapped.shape[2:]])
    return convolve(x, weight, bias, window=Window(dilations=window.dilations), group=group)


@operator("Col2Im", widens=True)
def _columns_to_image(
    columns: Tensor, image_shape: Tensor, block_shape: Tensor, *, window: Window
) -> Tensor:
    image, block = valid_shape(image_shape.sizes()), valid_shape(block_shape.sizes())
    slides = window.slides(image, block)
    require(less(0, product(block)), "a block that is not empty")
    batch, channels = columns.shape[0], columns.shape[1] // product(block)
    counts = [each.count for each in slides]
    columns = conform(columns, [batch, channels * product(block), product(counts)])

    def step(at: Shape, offsets: Shape, total: Scalar) -> Scalar:
        row: Size = at[1]
        column: Size = 0
        hits: Size = 1
        for each, index, offset in zip(slides, at[2:], offsets, strict=True):
            place = clamp((index - each.source(0, offset)) // each.stride, 0, each.count - 1)
            hits = minimum(hits, equal(each.source(place, offset), index))
            row, column = row * each.kernel + offset, column * each.count + place
        return total + Scalar.of(hits, BOOL).choose(columns.at(at[0], row, column), 0)

    return fold_window(accumulator([batch, channels, *image], 0, columns), block, step)
