"""Weights of few bits that meet float activations, and so stay packed."""

from typing import Any

import numpy as np

from ...linalg.elements import FLOAT32, UINT8, is_float
from ...linalg.packed import packed_matrix
from ...linalg.reductions import matmul
from ...linalg.tensors import Tensor
from ...linalg.views import transpose
from ...model import Array
from ..registry import MICROSOFT, constant, one_of, operator, widened
from .gathers import gather
from .quantization import Dequantized, Grid, dequantize, is_rounded, pack_weight


def packed_unless_rounded(weight: Tensor, activation: Tensor, depth_axis: int) -> Tensor:
    """The integer kernels need integers on both sides, and the packed ones do not."""
    origin = weight.origin
    if not isinstance(origin, Dequantized) or weight.rank != 2 or is_rounded(activation):
        return weight
    packed = None if origin.grid.block_size else pack_weight(origin.codes, origin.grid, depth_axis)
    return weight if packed is None else packed


def _unpack(stored: Array, bits: int) -> Array:
    """Spreads each byte over the last axis, lowest bits first."""
    shifts = np.arange(0, 8, one_of("bit width", bits, {2: 2, 4: 4, 8: 8}), dtype=UINT8)
    return (stored[..., None] >> shifts & (1 << bits) - 1).reshape(*stored.shape[:-1], -1)


# `accuracy_level` only permits a runtime to round the activations.
@operator(f"{MICROSOFT}MatMulNBits", ignores=["accuracy_level"], assumes={"weight_prepacked": 0})
def _matmul_n_bits(
    a: Tensor,
    b: Tensor,
    scales: Tensor,
    zero_points: Tensor | None = None,
    group_indices: Tensor | None = None,
    bias: Tensor | None = None,
    *,
    k: int,
    n: int,
    block_size: int,
    bits: int = 4,
) -> Any:
    codes = _unpack(constant(b, "weight").reshape(n, -1), bits)[:, :k]
    steps = constant(scales, "scales").reshape(n, -1)
    groups = np.arange(k) // block_size
    if group_indices is not None:
        groups = constant(group_indices, "g_idx").ravel()[:k]
    zeros = np.full(steps.shape, 1 << (bits - 1))
    x, offsets = widened(a), None
    if zero_points is not None:
        given = constant(zero_points, "zero points").reshape(n, -1)
        if is_float(zero_points.dtype):
            offsets = (zeros - given.astype(FLOAT32)) * steps.astype(FLOAT32)
        else:
            zeros = _unpack(given, bits)[:, : steps.shape[1]]
    y = matmul(x, transpose(packed_matrix(codes, bits, groups, steps, zeros), [1, 0]))
    if offsets is not None:
        # What a fractional zero point adds is one number for each group, times the group's sum.
        members = Tensor.of(groups[:, None] == np.arange(steps.shape[1]), FLOAT32)
        y += matmul(matmul(x, members), Tensor.of(offsets.T, FLOAT32))
    return (y if bias is None else y + widened(bias)).to(a.dtype)


@operator(f"{MICROSOFT}GatherBlockQuantized")
def _gather_block_quantized(
    table: Tensor,
    indices: Tensor,
    scales: Tensor,
    zero_points: Tensor | None = None,
    *,
    bits: int = 4,
    block_size: int = 128,
    gather_axis: int = 0,
    quantize_axis: int = 1,
) -> Any:
    if table.dtype == UINT8:
        dtype = np.dtype(f"uint{bits}")
        table = Tensor.of(_unpack(constant(table, "table"), bits), dtype)
        zeros = np.full(scales.shape, 1 << (bits - 1))
        if zero_points is not None:
            zeros = _unpack(constant(zero_points, "zero points"), bits)[..., : scales.shape[-1]]
        zero_points = Tensor.of(zeros, dtype)
    real = dequantize(table, Grid(scales, zero_points, quantize_axis, block_size))
    return gather(real, indices, axis=gather_axis).to(scales.dtype)


# The sixteen values of bitsandbytes' FP4 and NF4.
_FP4 = np.array([0, 1 / 16, 8, 12, 4, 6, 2, 3]) / 12
_NF4 = (
    *(-1.0, -0.6961928, -0.52507305, -0.3949175, -0.28444138, -0.18477343, -0.091050036, 0.0),
    *(0.0795803, 0.1609302, 0.2461123, 0.33791524, 0.44070983, 0.562617, 0.72295684, 1.0),
)


@operator(f"{MICROSOFT}MatMulBnb4", ignores=["training_mode"], assumes={"transB": 1})
def _matmul_bnb4(
    a: Tensor, b: Tensor, peaks: Tensor, *, k: int, n: int, block_size: int, quant_type: int
) -> Tensor:
    """No kernel reads these uneven grids, so the weight becomes f32."""
    values = np.array(one_of("quant_type", quant_type, {0: [*_FP4, *-_FP4], 1: _NF4}), FLOAT32)
    codes = _unpack(constant(b, "weight").reshape(-1, 1), 4)[:, ::-1].ravel()[: n * k]
    steps = constant(peaks, "absmax").astype(FLOAT32).repeat(block_size)[: n * k]
    weight = Tensor.of((values[codes] * steps).reshape(n, k))
    return matmul(widened(a), transpose(weight, [1, 0])).to(a.dtype)
