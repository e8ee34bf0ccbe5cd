"""MatMulInteger, ConvInteger and the dynamic quantization around them.

A kernel needs constant zero points. Any other is replaced by the middle code `c`, and the sums are
corrected afterwards, with d = zero point - c:

    sum((a - ca - da) * (b - cb - db))
        = sum((a - ca) * (b - cb)) - da * sum(b - cb) - db * sum(a - ca - da)
"""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ...linalg.code import require
from ...linalg.elements import FLOAT32, INT32, extremes
from ...linalg.packed import steps_from
from ...linalg.reductions import matmul, reduce
from ...linalg.sizes import Size, product
from ...linalg.tensors import Tensor
from ...linalg.views import along, conform, narrow, replaced, reshape, unsqueeze
from ..registry import MICROSOFT, operator, widened
from ..windows import Window, pad_for
from .arithmetic import AlsoAs, convert
from .convolutions import find_slides, slide_weights
from .quantization import quantize_dynamically

# So many products of two bytes, less their zero points, cannot add up to 2^24.
_EXACT_TERMS = 2**24 // 255**2


@dataclass(frozen=True)
class _Factor:
    """Codes, the constant that a kernel subtracts from them, and what is left of the zero point."""

    codes: Tensor
    centre: Any
    centre_axis: int
    rest: Tensor | None

    @staticmethod
    def of(codes: Tensor, zero_point: Tensor | None, channel_axis: int | None) -> "_Factor":
        """`zero_point` broadcasts to the codes. A constant may have one along `channel_axis`."""
        require(int(codes.dtype.name in ("int8", "uint8")), "codes of 8 bits")
        known = np.zeros(1) if zero_point is None else zero_point.constant
        if known is not None and len(np.unique(known)) == 1:
            return _Factor(codes, known, 0, None)
        if known is not None and channel_axis is not None and codes.constant is not None:
            return _Factor(codes, known, channel_axis, None)
        assert zero_point is not None
        middle = extremes(codes.dtype)[0] + 128
        return _Factor(codes, np.array(middle), 0, zero_point.to(INT32) - middle)

    def in_bytes(self) -> "_Factor":
        """Makes the middle code the centre of a weight that would else take 16 bits."""
        middle = extremes(self.codes.dtype)[0] + 128
        if self.codes.constant is None or self.rest is not None or (self.centre == middle).all():
            return self
        rest = Tensor.of(self.centre.astype(INT32) - middle)
        return _Factor(self.codes, np.array(middle), 0, rest)

    def steps(self, axis: int = 0, start: int = 0, size: Size | None = None) -> Tensor:
        """Returns `codes - centre` in f32, or a stretch of it."""
        codes = self.codes
        if size is not None:
            codes = narrow(codes, axis, start, size)
        return steps_from(codes, self.centre, self.centre_axis)

    def sum_steps(self, axes: Sequence[int]) -> Tensor:
        """Sums `codes - centre` along some axes."""
        count, centre = product(self.codes.shape[axis] for axis in axes), self.centre.astype(INT32)
        if self.codes.constant is not None:
            sums = Tensor.of(self.codes.constant.sum(tuple(axes), INT32, keepdims=True))
        else:
            sums = reduce(self.codes.to(INT32), "add", axes)
        return sums - Tensor.of(centre.flat[0] if len(np.unique(centre)) == 1 else centre) * count


def _sum_products(
    multiply: Callable[[Tensor, Tensor], Tensor],
    factors: Sequence[tuple[_Factor, int]],
    width: int,
    correction: Tensor | None,
) -> Tensor:
    """Multiplies two factors, each with its summed axis, and subtracts the correction.

    A kernel's sums pass through f32. For exact ones, it takes `width` indices of that axis a call.
    Without such stretches, plain loops sum in int32.
    """
    depth = factors[1][0].codes.shape[factors[1][1]]
    if width and isinstance(depth, int) and depth:
        stretches: list[Any] = [(at, min(width, depth - at)) for at in range(0, depth, width)]
        stretches = stretches if depth > width else [(0, None)]
        parts = (multiply(*(x.steps(axis, *each) for x, axis in factors)) for each in stretches)
        exact = functools.reduce(Tensor.__add__, (part.to(INT32) for part in parts))
    else:
        exact = multiply(*(x.steps().to(INT32) for x, _ in factors))
    floats = multiply(*(x.steps() for x, _ in factors))
    if correction is not None:
        exact, floats = exact - correction, floats - correction.to(FLOAT32)
    exact.origin = AlsoAs(floats)
    return exact


@operator("MatMulInteger")
def matmul_integer(
    a: Tensor, b: Tensor, a_zero: Tensor | None = None, b_zero: Tensor | None = None
) -> Tensor:
    """A zero point may differ from row to row of `a`, and from column to column of `b`."""
    rows, columns = a if a.rank > 1 else unsqueeze(a, 0), b if b.rank > 1 else unsqueeze(b, 1)
    rows = conform(rows, [*rows.shape[:-1], columns.shape[-2]])
    left = _Factor.of(rows, None if a_zero is None else by_row(a_zero), None)
    right = _Factor.of(columns, b_zero, 1 if columns.rank == 2 else None).in_bytes()
    axes = rows.rank - 1, columns.rank - 2
    terms = []
    if left.rest is not None:
        terms.append(left.rest * right.sum_steps([axes[1]]))
    if right.rest is not None:
        sums = left.sum_steps([axes[0]])
        corrected = sums if left.rest is None else sums - left.rest * rows.shape[-1]
        terms.append(right.rest * corrected)
    correction = functools.reduce(Tensor.__add__, terms) if terms else None
    y = _sum_products(matmul, [(left, axes[0]), (right, axes[1])], _EXACT_TERMS, correction)
    if min(a.rank, b.rank) > 1:
        return y
    return reshape(y, [*y.shape[:-2], *y.shape[-2:-1][: a.rank - 1], *y.shape[-1:][: b.rank - 1]])


def by_row(parameter: Tensor) -> Tensor:
    """Shapes the scales or zero points of a left operand so that they broadcast to it."""
    if parameter.count == 1:
        return reshape(parameter, [])
    return unsqueeze(parameter, 1) if parameter.rank == 1 else parameter


@operator("ConvInteger")
def _convolve_integers(
    x: Tensor,
    weight: Tensor,
    x_zero: Tensor | None = None,
    weight_zero: Tensor | None = None,
    *,
    window: Window,
    group: int,
) -> Tensor:
    slides = find_slides(x, weight, window)
    x = conform(x, replaced(x.shape, 1, weight.shape[1] * group))
    x_zero = None if x_zero is None else reshape(x_zero, [])
    weight_zero = None if weight_zero is None else along(weight_zero, 0, weight.rank)
    left, right = _Factor.of(x, x_zero, None), _Factor.of(weight, weight_zero, 0)
    if right.rest is not None:
        image, kernel = left.steps().to(INT32), right.steps().to(INT32) - right.rest
        return slide_weights(image - (0 if left.rest is None else left.rest), kernel, slides, group)
    correction = None
    if left.rest is not None and x_zero is not None:
        # The correction counts every position of a window, so the padding must be real zeros.
        correction = left.rest * along(right.sum_steps(range(1, weight.rank)), 1, x.rank)
        left = replace(left, codes=pad_for(x, slides, x_zero.at()))
        slides = [replace(each, before=0, after=0) for each in slides]
    width = _EXACT_TERMS // int(product(weight.shape[2:]))
    if group > 1 and int(weight.shape[1]) > width:
        width = 0
    return _sum_products(
        lambda a, b: slide_weights(a, b, slides, group), [(left, 1), (right, 1)], width, correction
    )


@operator(f"{MICROSOFT}MatMulIntegerToFloat")
def matmul_integer_to_float(
    a: Tensor,
    b: Tensor,
    a_scale: Tensor,
    b_scale: Tensor,
    a_zero: Tensor | None = None,
    b_zero: Tensor | None = None,
    bias: Tensor | None = None,
) -> Tensor:
    """Scales the sums, and adds a bias."""
    y = convert(matmul_integer(a, b, a_zero, b_zero), FLOAT32)
    y *= by_row(widened(a_scale)) * widened(b_scale)
    return (y if bias is None else y + widened(bias)).to(a_scale.dtype)


@operator(f"{MICROSOFT}DynamicQuantizeMatMul")
def dynamic_matmul(
    a: Tensor, b: Tensor, b_scale: Tensor, b_zero: Tensor | None = None, bias: Tensor | None = None
) -> Tensor:
    """Quantizes `a` by its own range first."""
    codes, scale, zero_point = quantize_dynamically(a)
    return matmul_integer_to_float(codes, b, scale, b_scale, zero_point, b_zero, bias)
