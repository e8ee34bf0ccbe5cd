"""Decomposes the operators that sort an axis, search it or run along it."""

import math
from functools import partial
from typing import Any

import torch

from .loop_ops import bisect, ranking, running

aten = torch.ops.aten

# Up to this length a running sum is one masked reduction, which the compiler can fold.
_LONGEST_MASKED_SUM = 256


def ordering_decompositions() -> dict[Any, Any]:
    """Returns entries for a table of decompositions."""
    return {
        aten.argsort.default: lambda x, dim=-1, descending=False: _sort(x, dim, descending)[1],
        aten.argsort.stable: lambda x, **options: _sort(x, **options)[1],
        aten.cummax.default: partial(_running_extreme, "maximum"),
        aten.cummin.default: partial(_running_extreme, "minimum"),
        aten.cumprod.default: partial(_running_total, "multiply"),
        aten.cumsum.default: partial(_running_total, "add"),
        aten.kthvalue.default: _kth_value,
        aten.masked_scatter.default: _masked_scatter,
        aten.median.default: lambda x: _median(x.flatten(), 0)[0],
        aten.median.dim: _median,
        aten.searchsorted.Tensor: _search_sorted,
        aten.sort.default: _sort,
        aten.sort.stable: _sort,
    }


def worst_value(values: Any, largest: bool) -> Any:
    """Returns the number that beats no element, in a search for the largest or the smallest."""
    if values.is_floating_point():
        return -math.inf if largest else math.inf
    if values.dtype == torch.bool:
        return not largest
    return torch.iinfo(values.dtype).min if largest else torch.iinfo(values.dtype).max


def first_sorted(values: Any, count: Any, dim: int, descending: bool) -> tuple[Any, Any]:
    """Returns the first elements in order, and their positions. NaN is above all numbers."""
    rows = values.transpose(dim, -1)
    places = ranking(rows, count if isinstance(count, int) else 0, descending)
    if count is not None and places.shape[-1] is not count:
        places = places.narrow(-1, 0, count)
    places = places.transpose(dim, -1).contiguous()
    return values.gather(dim, places), places


def _sort(values: Any, dim: int = -1, descending: bool = False, *, stable: Any = None) -> Any:
    """It is always stable."""
    if values.ndim == 0:
        return values.clone(), torch.zeros((), dtype=torch.int64)
    return first_sorted(values, None, dim, descending)


def _kth_value(values: Any, k: Any, dim: int = -1, keepdim: bool = False) -> Any:
    if values.ndim == 0:
        return _sort(values)
    last = [each.select(dim, k - 1) for each in first_sorted(values, k, dim, descending=False)]
    return tuple((e.unsqueeze(dim % values.ndim) if keepdim else e).contiguous() for e in last)


def _median(values: Any, dim: int, keepdim: bool = False) -> Any:
    """The lower of two middle elements, or else the first NaN."""
    if values.ndim == 0:
        return _sort(values)
    places = _sort(values, dim)[1]
    middle = places.index_select(dim, torch.full((1,), (values.shape[dim] - 1) // 2))
    is_nan = values != values
    place = torch.where(is_nan.any(dim, True), is_nan.int().argmax(dim, True), middle)
    return tuple(e if keepdim else e.squeeze(dim) for e in (values.gather(dim, place), place))


def _search_sorted(
    rows: Any,
    values: Any,
    *,
    out_int32: bool = False,
    right: bool = False,
    side: str | None = None,
    sorter: Any = None,
) -> Any:
    dtype = torch.promote_types(rows.dtype, values.dtype)
    rows = rows if sorter is None else rows.gather(-1, sorter)
    places = bisect(rows.to(dtype), values.to(dtype), right or side == "right")
    return places.int() if out_int32 else places


def _running_total(combiner: str, values: Any, dim: int, *, dtype: Any = None) -> Any:
    values = values.to(dtype or (values.dtype if values.is_floating_point() else torch.int64))
    if values.ndim == 0:
        return values.clone()
    length = values.shape[dim]
    if combiner == "add" and isinstance(length, int) and length <= _LONGEST_MASKED_SUM:
        positions = torch.arange(length)
        counted = positions.unsqueeze(0) <= positions.unsqueeze(1)
        terms = torch.where(counted, values.transpose(dim, -1).unsqueeze(-2), 0)
        return terms.sum(-1, dtype=values.dtype).transpose(dim, -1).contiguous()
    wide = values.float() if values.dtype in (torch.float16, torch.bfloat16) else values
    return running(wide, dim % values.ndim, combiner).to(values.dtype)


def _running_extreme(combiner: str, values: Any, dim: int) -> Any:
    """Of equal elements, the last gives the index."""
    if values.ndim == 0:
        return _sort(values)
    dim %= values.ndim
    best = running(values, dim, combiner)
    positions = torch.arange(values.shape[dim]).reshape(-1, *[1] * (values.ndim - 1 - dim))
    reached = torch.where((values == best) | (values != values), positions, 0)
    return best, running(reached, dim, "maximum")


def _masked_scatter(target: Any, mask: Any, source: Any) -> Any:
    """The n-th true element takes the n-th of the source. One too many fails the run."""
    target, mask = torch.broadcast_tensors(target, mask)
    counts = running(mask.flatten().long(), 0, "add")
    taken = source.flatten().index_select(0, (counts - 1).clamp(min=0))
    return torch.where(mask, taken.reshape(target.shape), target)
