"""Fourier transforms, as products with a table of sines and cosines."""

import math
from typing import Any

from ...linalg.code import require
from ...linalg.elements import BOOL, FLOAT64, DType
from ...linalg.reductions import matmul
from ...linalg.scalars import Scalar
from ...linalg.sizes import Size, at_least, at_most, equal, less, maximum
from ...linalg.tensors import Shape, Tensor, generate
from ...linalg.views import move_axis, pad, replaced, reshape, unsqueeze
from ..registry import Integers, by_axis, checked_axis, element_type, integer, operator
from .creation import count_up
from .shapes import around_axis


def _table(shape: Shape, length: Size, inverse: bool, dtype: DType) -> Tensor:
    """`[inputs, parts, outputs, parts]`: what each part of a number adds to each of another."""

    def element(at: Shape) -> Scalar:
        turns = Scalar.of(at[0] * at[2] % length, FLOAT64) / length
        angle = turns * ((2 if inverse else -2) * math.pi)
        mixed = angle.apply("sin") * (at[3] - at[1])
        return Scalar.of(equal(at[1], at[3]), BOOL).choose(angle.apply("cos"), mixed).to(dtype)

    return generate(shape, element)


def _transform(x: Tensor, length: Size, inverse: int, onesided: int) -> Tensor:
    """Transforms `[..., samples, parts]`."""
    require(less(0, length), "a positive length")
    length, to_real = at_least(length, 1), inverse and onesided
    half = length // 2 + 1
    taken, made = (half, length) if to_real else (length, half if onesided else length)
    x = pad(x, [0] * x.rank, replaced([0] * x.rank, x.rank - 2, taken - x.shape[-2]))
    if to_real:
        # All but the first and the middle frequency stand for their mirror images too.
        at = unsqueeze(count_up(half), 1)
        x *= (at.equals(0) | (at * 2).equals(length)).choose(Tensor.of(1, x.dtype), 2)
    shape = [taken, x.shape[-1], made, 1 if to_real else 2]
    table = _table(shape, length, bool(inverse), x.dtype)
    rows = reshape(x, [*x.shape[:-2], taken * x.shape[-1]])
    y = matmul(rows, reshape(table, [rows.shape[-1], made * shape[3]]))
    return reshape(y / length if inverse else y, [*x.shape[:-2], *shape[2:]])


@operator("DFT", widens=True)
def _dft(
    x: Tensor, length: Tensor | None = None, axis: Integers = -2, *, inverse: int, onesided: int
) -> Tensor:
    chosen = checked_axis(integer(axis), x.rank)
    require(less(chosen, x.rank - 1), "an axis other than the last")
    outer, size, inner = around_axis(x.shape[:-1], chosen)
    rows = move_axis(reshape(x, [outer, size, inner, x.shape[-1]]), 1, 2)
    usual = 2 * (size - 1) if inverse and onesided else size
    y = _transform(rows, usual if length is None else integer(length), inverse, onesided)
    shape = by_axis([chosen], [y.shape[2]], x.shape[:-1])
    return reshape(move_axis(y, 2, 1), [*shape, y.shape[3]])


@operator("STFT", widens=True)
def _stft(
    x: Tensor,
    step: Tensor,
    window: Tensor | None = None,
    length: Tensor | None = None,
    *,
    onesided: int,
) -> Tensor:
    x = x if x.rank == 3 else unsqueeze(x, 2)
    size = window.count if window is not None else x.shape[1] if length is None else integer(length)
    stride = integer(step)
    require(less(0, stride) * at_most(size, x.shape[1]), "a positive step, and one whole frame")
    shape = [x.shape[0], (x.shape[1] - size) // at_least(stride, 1) + 1, size, x.shape[2]]
    frames = generate(shape, lambda at: x.at(at[0], at[1] * stride + at[2], at[3]))
    weighted = frames if window is None else frames * unsqueeze(window, 1)
    return _transform(weighted, size, 0, onesided)


@operator("MelWeightMatrix")
def _mel_weights(
    bands: Tensor, length: Tensor, rate: Tensor, low: Tensor, high: Tensor, *, output_datatype: int
) -> Any:
    count, size = maximum(integer(bands), 0), maximum(integer(length), 0)
    low, high = ((reshape(hz, []).to(FLOAT64) / 700 + 1).apply("log") for hz in (low, high))
    at = unsqueeze(count_up(size // 2 + 1, FLOAT64), 1)

    def edge(offset: int) -> Tensor:
        mel = (count_up(count, FLOAT64) + offset) * ((high - low) / (count + 2)) + low
        return (mel.apply("expm1") * 700 * (size + 1) / rate.to(FLOAT64)).apply("floor")

    left, centre, right = map(edge, range(3))
    slope = (at < centre).choose((at - left) / (centre - left), (right - at) / (right - centre))
    weights = at.equals(centre).choose(1, slope.apply("maximum", 0))
    return ((at < left) | (at > right)).choose(0, weights).to(element_type(output_datatype))
