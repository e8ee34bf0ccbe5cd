"""Spells operators that torch-mlir lowers badly in terms of those that it lowers well."""

import math
import re
from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch.overrides import TorchFunctionMode
from torch_mlir.extras.fx_decomp_util import get_decomposition_table

from .branches import inline_branches
from .elementwise import elementwise_decompositions
from .integers import integer_decompositions
from .movement import is_static, movement_decompositions
from .ordering import ordering_decompositions
from .pooling import average_pool, max_pool, pooling_decompositions
from .products import distances, product_decompositions
from .resampling import resampling_decompositions, respell_nearest
from .routing import routing_decompositions


class DecomposingEarly(TorchFunctionMode):
    """Decomposes functions before they are traced, where PyTorch's own would restrict the sizes.

    `max_pool1d` fixes its input's length, `ceil_mode` asks where the last window starts, and
    `cdist` chooses its method by the sizes.
    """

    def __torch_function__(
        self, function: Any, _types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        options = dict(kwargs or {})
        if function is torch.cdist:
            return distances(args[0], args[1], options["p"])
        pool = re.fullmatch(r"_?(max|avg)_pool(\d)d", getattr(function, "__name__", ""))
        result = NotImplemented
        if pool and args:
            given = {k: value for k, value in options.items() if k != "return_indices"}
            result = (max_pool if pool[1] == "max" else average_pool)(int(pool[2]), *args, **given)
        return function(*args, **options) if result is NotImplemented else result


def decompose(program: Any) -> Any:
    """Returns the program in operators that torch-mlir lowers well."""
    inline_branches(program)
    respell_nearest(program)
    program = program.run_decompositions(decompositions())
    # The trace's checks of types would keep what reaches no result, and the weights it reads.
    check = torch.ops.aten._assert_tensor_metadata.default
    program.graph.eliminate_dead_code(lambda node: node.target != check and node.is_impure())
    program.graph_module.recompile()
    return program


def decompositions() -> Mapping[Any, Any]:
    """Returns torch-mlir's table of decompositions with ours added."""
    aten = torch.ops.aten
    table = get_decomposition_table()
    return {
        **table,
        **elementwise_decompositions(),
        **movement_decompositions(table),
        **pooling_decompositions(table),
        **integer_decompositions(),
        **ordering_decompositions(),
        **product_decompositions(),
        **resampling_decompositions(),
        **routing_decompositions(),
        aten.fake_quantize_per_channel_affine.default: _fake_quantize_per_channel,
        aten.fake_quantize_per_tensor_affine.tensor_qparams: _fake_quantize,
        aten.gelu.default: _gelu,
        aten.group_norm.default: _group_norm,
        aten.native_layer_norm.default: _layer_norm,
        aten.rms_norm.default: _rms_norm,
    }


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


def _group_norm(
    values: Any, groups: int, weight: Any = None, bias: Any = None, eps: float = 1e-5, *_: Any
) -> Any:
    """torch-mlir's needs fixed sizes."""
    if is_static(values.shape):
        return NotImplemented
    grouped = values.unflatten(1, (groups, -1))
    result = _layer_norm(grouped, grouped.shape[2:], None, None, eps)[0].flatten(1, 2)
    channels = [-1, *[1] * (values.ndim - 2)]
    result = result if weight is None else result * weight.reshape(channels)
    return result if bias is None else result + bias.reshape(channels)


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
    result = result if weight is None else result * weight
    result = result if bias is None else result + bias
    return result.to(values.dtype), mean.to(values.dtype), inverse_deviation.to(values.dtype)


def _rms_norm(values: Any, shape: Sequence[int], weight: Any = None, eps: Any = None) -> Any:
    """torch-mlir takes no epsilon for 0, where PyTorch takes that of the arithmetic's type."""
    wide = values.to(torch.promote_types(values.dtype, torch.float32))
    squares = (wide * wide).mean(list(range(-len(shape), 0)), keepdim=True)
    result = wide * torch.rsqrt(squares + (torch.finfo(wide.dtype).eps if eps is None else eps))
    return (result if weight is None else result * weight).to(values.dtype)
