"""Decomposes top-k and scatters, which torch-mlir lowers only to its own `tm_tensor` dialect.

Each compares indices with every position along an axis, which is cheap for a router's few experts.
"""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any

import torch

from .loop_ops import scatter_in_turn
from .ordering import first_sorted, worst_value

# A scatter of up to this many elements a row becomes a chain of selects.
_LONGEST_CHAIN = 16


def routing_decompositions() -> dict[Any, Any]:
    """Returns entries for a table of decompositions."""
    aten = torch.ops.aten
    return {
        aten.topk.default: _top_k,
        aten.scatter.src: partial(_along_axis, _scatter),
        aten.scatter.value: partial(_along_axis, _scatter),
        aten.scatter_add.default: partial(_along_axis, _scatter_add),
        aten.scatter_reduce.two: partial(_along_axis, _scatter_reduce),
        aten.index_put.default: _index_put,
    }


def _along_axis(scatter: Any, target: Any, dim: int, *operands: Any, **options: Any) -> Any:
    """Calls a scatter with its axis counted from the start. A scalar has none, and is left."""
    if target.ndim == 0:
        return NotImplemented
    return scatter(target, dim % target.ndim, *operands, **options)


def _positions(tensor: Any, dim: int) -> Any:
    """Counts along one axis of a tensor, and broadcasts along the others."""
    positions = torch.arange(tensor.shape[dim])
    for _ in range(dim % tensor.ndim + 1, tensor.ndim):
        positions = positions.unsqueeze(-1)
    return positions


def _top_k(values: Any, k: Any, dim: int = -1, largest: bool = True, _sorted: bool = True) -> Any:
    """Takes the best element `k` times. Of equal elements, the first comes first."""
    if values.ndim == 0:
        return NotImplemented
    if not isinstance(k, int) or k == 0:
        return first_sorted(values, k, dim, largest)
    worst = worst_value(values, largest)
    positions, end = _positions(values, dim), torch.iinfo(torch.int64).max
    if not largest and values.is_floating_point():
        # NaN is above all numbers.
        places = _top_k(torch.where(values != values, -math.inf, -values), k, dim)[1]
        return values.gather(dim, places), places
    bests, indices = [], []
    for _ in range(k):
        best = values.amax(dim, keepdim=True) if largest else values.amin(dim, keepdim=True)
        # An element that is taken has the position `end`, since others may also equal `worst`.
        found = (values == best) | (values != values)
        index = torch.where(found, positions, end).amin(dim, keepdim=True)
        bests.append(best)
        indices.append(index)
        taken = positions == index
        values, positions = torch.where(taken, worst, values), torch.where(taken, end, positions)
    return torch.cat(bests, dim), torch.cat(indices, dim)


def _align(target: Any, dim: int, index: Any, source: Any) -> tuple[Any, Any]:
    """Gives a scatter's index and source the target's size along every axis but `dim`."""
    if not isinstance(source, torch.Tensor):
        source = torch.full_like(index, source, dtype=target.dtype)
    padding: list[Any] = []
    for axis in range(target.ndim):
        if source.shape[axis] != index.shape[axis]:
            source = source.narrow(axis, 0, index.shape[axis])
        is_whole = axis == dim or index.shape[axis] == target.shape[axis]
        padding = [0, 0 if is_whole else target.shape[axis] - index.shape[axis], *padding]
    if any(padding):
        pad = torch.nn.functional.pad
        return pad(index, padding, value=-1), pad(source, padding)
    return index, source


def _hits(target: Any, dim: int, index: Any) -> Any:
    """Whether each index, along axis `dim`, names each position, along a new axis after it."""
    return index.unsqueeze(dim + 1) == _positions(target, dim)


def _scatter(target: Any, dim: int, index: Any, source: Any) -> Any:
    """Where indices repeat, the last one wins."""
    index, source = _align(target, dim, index, source)
    count = index.shape[dim]
    if isinstance(count, int) and count <= _LONGEST_CHAIN:
        for each in range(count):
            hit = index.narrow(dim, each, 1) == _positions(target, dim)
            target = torch.where(hit, source.narrow(dim, each, 1), target)
        return target
    writers = _positions(index, dim).unsqueeze(1)
    last = torch.where(_hits(target, dim, index), writers, -1).amax(dim)
    return torch.where(last >= 0, source.gather(dim, last.clamp(min=0)), target)


def _scatter_add(target: Any, dim: int, index: Any, source: Any) -> Any:
    index, source = _align(target, dim, index, source)
    terms = torch.where(_hits(target, dim, index), source.unsqueeze(dim + 1), 0)
    return target + terms.sum(dim).to(target.dtype)


def _scatter_reduce(
    target: Any, dim: int, index: Any, source: Any, reduce: str, *, include_self: bool = True
) -> Any:
    if target.dtype == torch.bool and reduce == "sum":
        # In PyTorch, True + True is True, and in one bit it would wrap around.
        reduce = "amax"
    if not include_self:
        lowest, highest = worst_value(target, largest=True), worst_value(target, largest=False)
        identities = {"prod": 1, "amax": lowest, "amin": highest}
        start = torch.full_like(index, identities.get(reduce, 0), dtype=target.dtype)
        target = scatter_in_turn(target, dim, index, start, "")
    if reduce != "mean":
        return scatter_in_turn(target, dim, index, source, reduce)
    counts = torch.full_like(target, int(include_self), dtype=torch.int64)
    counts = scatter_in_turn(counts, dim, index, torch.ones_like(index), "sum").clamp(min=1)
    totals = scatter_in_turn(target, dim, index, source, "sum")
    return (totals / counts if totals.is_floating_point() else totals // counts).to(target.dtype)


def _index_put(target: Any, indices: Sequence[Any], values: Any, accumulate: bool = False) -> Any:
    """A scatter of rows, once the indexed axes are merged. `index_add` comes here too."""
    axes = [axis for axis, index in enumerate(indices) if index is not None]
    if any(indices[axis].dtype == torch.bool for axis in axes):
        if len(axes) > 1 or values.numel() != 1:
            return NotImplemented
        mask, value = indices[axes[0]], values.reshape(())
        for _ in range(axes[0] + mask.ndim, target.ndim):
            mask = mask.unsqueeze(-1)
        return torch.where(mask, target + value if accumulate else value, target)

    rows = None
    for axis in axes:
        index, size = indices[axis].long(), target.shape[axis]
        index = torch.where(index < 0, index + size, index)
        rows = index if rows is None else rows * size + index
    assert rows is not None
    # As in NumPy, the indices' axes replace adjacent indexed axes, and otherwise come first.
    dim = axes[0] if axes[-1] - axes[0] == len(axes) - 1 else 0
    places = list(range(dim, dim + len(axes)))
    moved = target.movedim(axes, places)
    before, after = moved.shape[:dim], moved.shape[dim + len(axes) :]
    source = values.expand(*before, *rows.shape, *after).reshape(*before, rows.numel(), *after)
    index = rows.reshape(rows.numel(), *[1] * len(after)).expand(source.shape)
    scatter = _scatter_add if accumulate else _scatter
    result = scatter(moved.flatten(dim, places[-1]), dim, index, source)
    return result.reshape(moved.shape).movedim(places, axes).contiguous()
