"""Operators on a key-value cache of shape [batch, heads, capacity, size], and their lowering.

torch-mlir clamps the bounds of its own slices, which would hide that a cache is full.
"""

from typing import Any

import torch
from torch_mlir import ir

from .emit import builtin_type, emit, replace_operators, size_of, to_index

_ROWS = 2


def _write_rows(cache: torch.Tensor, rows: torch.Tensor, start: int) -> torch.Tensor:
    return cache.slice_scatter(rows, _ROWS, start, start + rows.shape[_ROWS])


def _first_rows(cache: torch.Tensor, count: int) -> torch.Tensor:
    """Also merges the batch axis with that of the heads."""
    return cache[:, :, :count].flatten(0, 1).clone(memory_format=torch.contiguous_format)


write_rows = torch.library.custom_op("qgraph::write_rows", _write_rows, mutates_args=())
write_rows.register_fake(lambda cache, rows, start: torch.empty_like(cache))
first_rows = torch.library.custom_op("qgraph::first_rows", _first_rows, mutates_args=())
first_rows.register_fake(lambda c, n: c.new_empty(c.shape[0] * c.shape[1], n, c.shape[-1]))


def lower_cache_operators(function: Any) -> None:
    """Replaces both operators with slices, in a function that has just been imported."""
    replace_operators(function, "qgraph", _lower)


def _lower(operator: Any) -> Any:
    *tensors, number = operator.operands
    cache, *rows = (emit("torch_c.to_builtin_tensor", builtin_type(t), t) for t in tensors)
    if rows:
        count = size_of(rows[0], _ROWS)
        result = _slice([rows[0], cache], cache.type, [to_index(number)], count)
    else:
        result = _take_first_rows(cache, builtin_type(operator.result), to_index(number))
    return emit("torch_c.from_builtin_tensor", operator.result.type, result)


def _take_first_rows(cache: Any, result_type: Any, count: Any) -> Any:
    batch, heads, _, size = cache.type.shape
    if batch == 1:
        return _slice([cache], result_type, [], count)
    shape = [batch, heads, ir.ShapedType.get_dynamic_size(), size]
    rows = _slice([cache], ir.RankedTensorType.get(shape, cache.type.element_type), [], count)
    groups = ir.Attribute.parse("[[0, 1], [2], [3]]")
    return emit("tensor.collapse_shape", result_type, rows, reassociation=groups)


def _slice(tensors: list[Any], result_type: Any, start: list[Any], count: Any) -> Any:
    """Inserts one tensor into another, or extracts from the only one. No `start` is row 0."""
    first = ir.ShapedType.get_dynamic_stride_or_offset() if start else 0
    sizes = tensors[-1].type.shape
    sizes[_ROWS] = ir.ShapedType.get_dynamic_size()
    return emit(
        "tensor.insert_slice" if len(tensors) == 2 else "tensor.extract_slice",
        result_type,
        *tensors,
        *start,
        count,
        static_offsets=ir.DenseI64ArrayAttr.get([0, 0, first, 0]),
        static_sizes=ir.DenseI64ArrayAttr.get(sizes),
        static_strides=ir.DenseI64ArrayAttr.get([1] * len(sizes)),
        operandSegmentSizes=ir.DenseI32ArrayAttr.get([*[1] * len(tensors), len(start), 1, 0]),
    )
