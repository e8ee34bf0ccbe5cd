"""Spells operators that torch-mlir lowers badly in terms of those that it lowers well."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch_mlir.extras.fx_decomp_util import get_decomposition_table

from .elementwise import elementwise_decompositions
from .movement import movement_decompositions
from .pooling import pooling_decompositions
from .routing import routing_decompositions


def decompose(program: Any) -> Any:
    """Returns the program in operators that torch-mlir lowers well."""
    program = program.run_decompositions(decompositions())
    _drop_unused(program)
    # torch-mlir rounds a fractional scale up in this overload, which cannot be decomposed.
    upsample = torch.ops.aten.upsample_nearest2d
    for node in program.graph.find_nodes(op="call_function", target=upsample.default):
        values, size, *scales = node.args
        by_scale = len(scales) == 2 and all(scales)
        node.target = upsample.vec
        node.args = (values, None, scales) if by_scale else (values, size, None)
    return program


def _drop_unused(program: Any) -> None:
    """The trace's checks of types would keep what reaches no result, and the weights it reads."""
    check = torch.ops.aten._assert_tensor_metadata.default
    program.graph.eliminate_dead_code(lambda node: node.target != check and node.is_impure())
    program.graph_module.recompile()


def decompositions() -> Mapping[Any, Any]:
    """Returns torch-mlir's table of decompositions with ours added."""
    aten = torch.ops.aten
    table = get_decomposition_table()
    return {
        **table,
        **elementwise_decompositions(),
        **movement_decompositions(table),
        **pooling_decompositions(table),
        **routing_decompositions(),
        aten.cumsum.default: _cumsum,
        aten.fake_quantize_per_channel_affine.default: _fake_quantize_per_channel,
        aten.fake_quantize_per_tensor_affine.tensor_qparams: _fake_quantize,
        aten.gelu.default: _gelu,
        aten.native_layer_norm.default: _layer_norm,
        aten.rms_norm.default: _rms_norm,
    }


def _cumsum(values: Any, dim: int, *, dtype: Any = None) -> Any:
    """A running sum as a masked reduction, since torch-mlir's own needs `tm_tensor`."""
    values = values.to(dtype or (values.dtype if values.is_floating_point() else torch.int64))
    if values.ndim == 0:
        return values.clone()
    positions = torch.arange(values.shape[dim])
    counted = positions.unsqueeze(0) <= positions.unsqueeze(1)
    terms = torch.where(counted, values.transpose(dim, -1).unsqueeze(-2), 0)
    return terms.sum(-1, dtype=values.dtype).transpose(dim, -1).contiguous()


def _fake_quantize(values: Any, scale: Any, zero_point: Any, low: int, high: int) -> Any:
    """PyTorch's arithmetic, for the overloads whose scale is a tensor, which torch-mlir lacks."""
    zero_point = zero_point.to(values.dtype)
    levels = torch.round(values * torch.reciprocal(scale)) + zero_point
    return (levels.clamp(low, high) - zero_point) * scale


def _fake_quantize_per_channel(
    values: Any, scale: Any, zero_point: Any, axis: int, low: int, high: int
) -> Any:
    shape = [1] * values.ndim
    shape[axis] = -1
    return _fake_quantize(values, scale.view(shape), zero_point.view(shape), low, high)


def _gelu(values: Any, *, approximate: str = "none") -> Any:
    """The form with tanh, in which torch-mlir takes pi to be 22/7."""
    if approximate != "tanh":
        return NotImplemented
    wide = values.to(torch.promote_types(values.dtype, torch.float32))
    inner = math.sqrt(2 / math.pi) * (wide + 0.044715 * wide * wide * wide)
    return (0.5 * wide * (1 + torch.tanh(inner))).to(values.dtype)


def _layer_norm(
    values: Any, shape: Sequence[int], weight: Any, bias: Any, eps: float
) -> tuple[Any, Any, Any]:
    """Layer norm with f32 statistics, as in PyTorch; torch-mlir widens the variance to f64."""
    axes = list(range(values.ndim - len(shape), values.ndim))
    wide = values.to(torch.promote_types(values.dtype, torch.float32))
    mean = wide.mean(axes, keepdim=True)
    centred = wide - mean
    inverse_deviation = torch.rsqrt((centred * centred).mean(axes, keepdim=True) + eps)
    result = centred * inverse_deviation
    if weight is not None:
        result = result * weight
    if bias is not None:
        result = result + bias
    return result.to(values.dtype), mean.to(values.dtype), inverse_deviation.to(values.dtype)


def _rms_norm(values: Any, shape: Sequence[int], weight: Any = None, eps: Any = None) -> Any:
    """torch-mlir takes no epsilon for 0, where PyTorch takes that of the arithmetic's type."""
    wide = values.to(torch.promote_types(values.dtype, torch.float32))
    squares = (wide * wide).mean(list(range(-len(shape), 0)), keepdim=True)
    result = wide * torch.rsqrt(squares + (torch.finfo(wide.dtype).eps if eps is None else eps))
    return (result if weight is None else result * weight).to(values.dtype)
