"""Decomposes the operators that move elements, where torch-mlir gets them wrong or lacks them."""

import operator
from collections.abc import Sequence
from functools import partial
from typing import Any

import torch
from torch.fx.experimental.symbolic_shapes import statically_known_true

from .loop_ops import look_up

aten = torch.ops.aten


def movement_decompositions(table: dict[Any, Any]) -> dict[Any, Any]:
    """Returns entries for `table`, which keeps the cases that it handles well."""
    reflections = (aten.reflection_pad1d, aten.reflection_pad2d, aten.reflection_pad3d)
    return {
        **{each.default: partial(_reflect, table.get(each.default)) for each in reflections},
        aten.constant_pad_nd.default: _pad,
        aten.index.Tensor: _index,
        aten.roll.default: _roll,
        aten.split_with_sizes.default: _split,
    }


def is_static(sizes: Sequence[Any]) -> bool:
    """Whether none of these sizes is symbolic."""
    return all(isinstance(size, int) for size in sizes)


def _index(values: Any, indices: Sequence[Any]) -> Any:
    """torch-mlir takes no two indices that are dynamic along the same axis."""
    given = {axis: index for axis, index in enumerate(indices) if index is not None}
    dynamic = [
        axis
        for index in given.values()
        for axis, size in enumerate(reversed(index.shape))
        if not isinstance(size, int)
    ]
    if len(set(dynamic)) == len(dynamic) or any(e.dtype == torch.bool for e in given.values()):
        return NotImplemented
    axes = list(given)
    places = torch.stack(torch.broadcast_tensors(*(each.long() for each in given.values())))
    result = look_up(values.movedim(axes, list(range(len(axes)))), places)
    # As in NumPy, the indices' axes replace adjacent indexed axes, and otherwise come first.
    first = axes[0] if axes[-1] - axes[0] == len(axes) - 1 else 0
    new = range(places.ndim - 1)
    return result.movedim(list(new), [first + each for each in new]).contiguous()


def _reflect(static: Any, values: Any, padding: Sequence[Any]) -> Any:
    if is_static([*values.shape[-len(padding) // 2 :], *padding]):
        return static(values, padding) if static else NotImplemented
    for index in range(0, len(padding), 2):
        axis, (before, after) = -1 - index // 2, padding[index : index + 2]
        last = values.shape[axis] - 1
        torch._check(before <= last)
        torch._check(after <= last)
        places = (torch.arange(last + 1 + before + after) - before).abs()
        values = values.index_select(axis, -((places - last).abs() - last))
    return values


def _roll(values: Any, shifts: Sequence[int], dims: Sequence[int] = ()) -> Any:
    """torch-mlir takes a shift to be shorter than its axis."""
    if not dims:
        return torch.roll(values.flatten(), shifts, [0]).reshape(values.shape)
    sizes = [values.shape[dim] for dim in dims]
    if is_static([*shifts, *sizes]) and all(map(operator.lt, map(abs, shifts), sizes)):
        return NotImplemented
    for shift, dim in zip(shifts, dims, strict=True):
        size = values.shape[dim]
        values = values.index_select(dim, (torch.arange(size) - shift) % size)
    return values


def _split(values: Any, sizes: Sequence[Any], dim: int = 0) -> Any:
    if is_static(sizes):
        return NotImplemented
    return [values.narrow(dim, sum(sizes[:index]), size) for index, size in enumerate(sizes)]


def _pad(values: Any, padding: Sequence[Any], value: Any = 0) -> Any:
    """Negative padding cuts, which `tensor.pad` cannot."""
    if all(statically_known_true(size >= 0) for size in padding):
        return NotImplemented
    for index in range(0, len(padding), 2):
        axis, (before, after) = -1 - index // 2, padding[index : index + 2]
        size = values.shape[axis]
        if isinstance(before, int) and isinstance(after, int):
            if before > 0 or after > 0:
                grown = [0] * index + [max(before, 0), max(after, 0)]
                values = aten.constant_pad_nd(values, grown, value)
            if before < 0 or after < 0:
                values = values.narrow(axis, max(-before, 0), size + before + after)
        else:
            # Its sign is known only at run time.
            places = torch.arange(size + before + after) - before
            inside = ((places >= 0) & (places < size)).reshape(-1, *[1] * (index // 2))
            taken = values.index_select(axis, places.clamp(min=0).clamp(max=size - 1))
            values = torch.where(inside, taken, torch.full((), value, dtype=values.dtype))
    return values.clone(memory_format=torch.contiguous_format)
