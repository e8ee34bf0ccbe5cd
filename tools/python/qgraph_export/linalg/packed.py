"""The two ops of the qgraph dialect that upstream arithmetic cannot stand for."""

import numpy as np

from ..model import Array
from .code import code
from .elements import FLOAT32, INT32, UINT8, is_unsigned
from .tensors import Shape, Tensor, tensor_type


def packed_matrix(
    codes: Array, bits: int, groups: Array, scales: Array, zero_points: Array
) -> Tensor:
    """Returns `(codes - zero_points[:, groups]) * scales[:, groups]`, stored in 2, 4 or 8 bits."""
    order = np.argsort(groups, kind="stable")
    used, sizes = np.unique(groups, return_counts=True)
    # Each group starts a byte.
    per_byte = 8 // bits
    spare = -sizes % per_byte
    slots = np.zeros((len(codes), len(groups) + spare.sum()), UINT8)
    slots[:, np.arange(len(groups)) + np.repeat(np.cumsum(spare) - spare, sizes)] = codes[:, order]
    stored = sum(slots[:, i::per_byte] << (i * bits) for i in range(per_byte))
    operands = [
        Tensor.of(stored, UINT8),
        Tensor.of(scales[:, used]),
        Tensor.of(zero_points[:, used], UINT8),
    ]
    if (np.diff(groups) < 0).any():
        operands.append(Tensor.of(order, INT32))
    properties = {
        "group_bits": [bits] * len(sizes),
        "group_sizes": sizes.tolist(),
        "operandSegmentSizes": [1, 1, 1, len(operands) - 3],
    }
    listed = (f"{key} = array<i32: {str(value)[1:-1]}>" for key, value in properties.items())
    return _emit("reconstruct", operands, ", ".join(listed), codes.shape)


def steps_from(codes: Tensor, zero_point: Array, axis: int) -> Tensor:
    """Returns `codes - zero_point` in f32, as a conversion that a kernel can take over.

    There is one zero point, or one for each index of `axis`.
    """
    is_uniform = len(np.unique(zero_point)) == 1
    zeros = zero_point.flat[0] if is_uniform else zero_point.ravel()
    properties = [] if is_uniform else [f"axes = array<i64: {axis}>"]
    properties += ["is_unsigned"] * is_unsigned(codes.dtype)
    operands = [codes, Tensor.of(np.ones_like(zeros), FLOAT32), Tensor.of(zeros, INT32)]
    return _emit("dequantize", operands, ", ".join(properties), codes.shape)


def _emit(op: str, operands: list[Tensor], properties: str, shape: Shape) -> Tensor:
    names, types = ", ".join(x.name for x in operands), ", ".join(x.type for x in operands)
    text = f'"qgraph.{op}"({names}) <{{{properties}}}> : ({types}) -> {tensor_type(shape, FLOAT32)}'
    return Tensor(code().emit(text), shape, FLOAT32)
