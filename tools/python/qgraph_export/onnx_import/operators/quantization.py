"""QuantizeLinear, DequantizeLinear and DynamicQuantizeLinear.

Both conversions are spelled as the arithmetic that stage 0 raises. Codes are never folded away.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ...linalg.code import code, require
from ...linalg.elements import FLOAT32, INT32, UINT8, DType, extremes, is_float, storage
from ...linalg.packed import packed_matrix
from ...linalg.reductions import reduce
from ...linalg.scalars import Scalar
from ...linalg.sizes import RefusedError, divide_up
from ...linalg.tensors import Tensor, can_fold, elementwise, generate
from ...linalg.views import ViewOf, along, conform, move_axis, replaced, reshape
from ..registry import MICROSOFT, constant, element_type, fixed_axis, operator, recast


@dataclass(frozen=True)
class Grid:
    """x = (code - zero_point) * scale, for a tensor, along an axis, or in blocks along it."""

    scale: Tensor
    zero_point: Tensor | None = None
    axis: int = 1
    block_size: int = 0

    @property
    def is_uniform(self) -> bool:
        """Whether a whole tensor has one scale and one zero point."""
        return self.scale.count == 1 and (self.zero_point is None or self.zero_point.count == 1)

    @property
    def is_constant(self) -> bool:
        """Whether its numbers are known now."""
        return all(x is None or x.constant is not None for x in (self.scale, self.zero_point))

    def over(self, x: Tensor) -> list[Tensor]:
        """Returns the scale, and any zero point other than 0, in shapes that broadcast to `x`."""
        zero = self.zero_point
        is_zero = zero is None or (zero.constant is not None and not zero.constant.any())
        given = [self.scale] if zero is None or is_zero else [self.scale, zero]
        return [self._spread(each, x) for each in given]

    def _spread(self, parameter: Tensor, x: Tensor) -> Tensor:
        if parameter.count == 1:
            return reshape(parameter, [])
        axis, block = fixed_axis(self.axis, x.rank), self.block_size
        if not block:
            return along(conform(parameter, [x.shape[axis]]), axis, x.rank)
        parameter = conform(parameter, replaced(x.shape, axis, divide_up(x.shape[axis], block)))
        if parameter.constant is not None and can_fold(x.shape):
            repeated = parameter.constant.take(np.arange(x.shape[axis]) // block, axis)
            return Tensor.of(repeated, parameter.dtype)
        return generate(x.shape, lambda at: parameter.at(*replaced(at, axis, at[axis] // block)))


@dataclass(frozen=True)
class Dequantized:
    """The origin of real values."""

    codes: Tensor
    grid: Grid


@dataclass(frozen=True)
class Quantized:
    """The origin of codes."""

    grid: Grid


def dequantize(codes: Tensor, grid: Grid) -> Tensor:
    """Returns the real values, in f32."""
    if is_float(codes.dtype):
        raise RefusedError(f"has codes of the type {codes.dtype}")

    def element(own: Scalar, scale: Scalar, *zero: Scalar) -> Scalar:
        steps = own.to(INT32) - zero[0].to(INT32) if zero else own.to(INT32)
        return steps.to(FLOAT32) * scale

    if grid.block_size and codes.rank == 2:
        packed = pack_weight(codes, grid, fixed_axis(grid.axis, 2))
        if packed is not None:
            return packed
    result = elementwise(element, codes, *replace(grid, scale=grid.scale.to(FLOAT32)).over(codes))
    result.origin = Dequantized(codes, grid)
    return result


def quantize(
    x: Tensor, grid: Grid, dtype: DType | None = None, precision: DType = FLOAT32
) -> Tensor:
    """Divides in `precision`, rounds ties to even, and saturates.

    By default the codes have the zero point's type.
    """
    codes = dtype or (UINT8 if grid.zero_point is None else grid.zero_point.dtype)
    require(int(not is_float(codes)), "codes that are integers")

    def element(own: Any, scale: Any, *zero: Any) -> Any:
        steps = (own.to(precision) / scale.to(precision)).to(FLOAT32).apply("round")
        if zero:
            steps += zero[0].to(INT32).to(FLOAT32)
        # The largest int32 is no f32.
        return steps.clamp(extremes(codes)[0], min(extremes(codes)[1], 2**31 - 128))

    if x.constant is not None and grid.is_constant:
        # The compiler needs a weight's codes as a constant, however large it is.
        with code().folding_up_to(x.constant.size):
            return Tensor.of(element(x, *grid.over(x)).constant.astype(INT32), codes)
    op = "fptoui" if extremes(codes)[0] == 0 else "fptosi"
    result = elementwise(lambda *all_: element(*all_).cast(op, codes), x, *grid.over(x))
    result.origin = Quantized(grid)
    return result


def pack_weight(codes: Tensor, grid: Grid, depth_axis: int) -> Tensor | None:
    """Returns a constant matrix as a packed one, if its scales run in groups along `depth_axis`."""
    if codes.constant is None or not grid.is_constant or codes.dtype.itemsize != 1:
        return None
    is_per_axis = not grid.block_size and not grid.is_uniform
    if codes.count == 0 or (is_per_axis and fixed_axis(grid.axis, 2) == depth_axis):
        return None
    low, high = extremes(codes.dtype)
    rows = np.moveaxis(codes.constant.astype(storage(codes.dtype)), depth_axis, 1)
    size = grid.block_size or rows.shape[1]
    shape = len(rows), -(-rows.shape[1] // size)

    def grouped(x: Any) -> Any:
        is_blocked = grid.block_size and x.count != 1
        found = np.moveaxis(x.constant, depth_axis, 1) if is_blocked else x.constant.reshape(-1, 1)
        fits = x.count == 1 or found.shape == shape
        require(int(fits), "one scale and zero point for each block")
        return np.broadcast_to(found, shape)

    zeros = np.zeros(shape, int) if grid.zero_point is None else grouped(grid.zero_point)
    matrix = packed_matrix(
        (rows.astype(np.int16) - low).astype(UINT8),
        round(math.log2(high - low + 1)),
        np.arange(rows.shape[1]) // size,
        grouped(grid.scale),
        zeros.astype(np.int16) - low,
    )
    return move_axis(matrix, 1, depth_axis)


def is_rounded(x: Tensor) -> bool:
    """Whether `x` is a view of dequantized codes."""
    return isinstance((x.origin.root if isinstance(x.origin, ViewOf) else x).origin, Dequantized)


def on_codes(
    x: Tensor, move: Callable[[Tensor, Any], Tensor], keeps_channels: bool = False
) -> Tensor:
    """Calls `move(data, zero)`, on the codes if `x` has some, so that a kernel still gets them."""
    origin = x.origin
    if not isinstance(origin, Dequantized) or not origin.grid.is_constant:
        return move(x, 0)
    grid = origin.grid
    if grid.is_uniform or (keeps_channels and not grid.block_size and grid.axis % x.rank < 2):
        zero = 0 if grid.zero_point is None else grid.zero_point.sizes()[0]
        return dequantize(move(origin.codes, zero), grid)
    return move(x, 0)


def on_real_values(x: Tensor, choose: Callable[[Tensor], Tensor]) -> Tensor:
    """Lets `choose` pick among the real values of codes, which is how a kernel is asked for."""
    grid = x.origin.grid if isinstance(x.origin, Quantized) else None
    if not (grid and grid.is_uniform and grid.is_constant and grid.scale.dtype == FLOAT32):
        return choose(x)
    is_reversible = 1e-30 < constant(grid.scale, "scale").item() < 1e30
    return quantize(choose(dequantize(x, grid)), grid, x.dtype) if is_reversible else choose(x)


@operator("QuantizeLinear", f"{MICROSOFT}QuantizeLinear", ignores=["saturate"])
def _quantize_linear(
    x: Tensor,
    scale: Tensor,
    zero_point: Tensor | None = None,
    *,
    axis: int = 1,
    block_size: int = 0,
    output_dtype: int = 0,
    precision: int = 0,
) -> Tensor:
    dtype = element_type(output_dtype) if output_dtype else None
    grid = Grid(scale, zero_point, axis, block_size)
    return quantize(x, grid, dtype, element_type(precision) if precision else FLOAT32)


@operator("DequantizeLinear", f"{MICROSOFT}DequantizeLinear")
def _dequantize_linear(
    codes: Tensor,
    scale: Tensor,
    zero_point: Tensor | None = None,
    *,
    axis: int = 1,
    block_size: int = 0,
    output_dtype: int = 0,
) -> Any:
    real = dequantize(codes, Grid(scale, zero_point, axis, block_size))
    return recast(real, element_type(output_dtype) if output_dtype else scale.dtype)


@operator("DynamicQuantizeLinear")
def quantize_dynamically(x: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Returns unsigned bytes, and the scale and zero point that cover `x` and 0."""

    def extreme(combiner: str) -> Tensor:
        # Rows first, which threads can share.
        rows = reduce(x, combiner, [x.rank - 1])
        return reshape(reduce(rows, combiner, range(x.rank)), []).apply(combiner, 0)

    low, high = extreme("minimum"), extreme("maximum")
    scale = high.equals(low).choose(1, (high - low) / 255)
    zero_point = (0 - low / scale).clamp(0, 255).apply("round").to(UINT8)
    return quantize(x, Grid(scale, zero_point)), scale, zero_point
