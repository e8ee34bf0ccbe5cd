"""Decomposes the pools that torch-mlir gets wrong, or right only at the traced size."""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any

import torch
from torch.nn import functional

from .movement import is_static
from .ordering import worst_value

aten = torch.ops.aten


def pooling_decompositions(table: dict[Any, Any]) -> dict[Any, Any]:
    """Returns entries for `table`, which keeps the cases that it handles well."""
    entries: dict[Any, Any] = {}
    for rank in (1, 2, 3):
        entries[getattr(aten, f"avg_pool{rank}d").default] = partial(average_pool, rank)
        entries[getattr(aten, f"max_pool{rank}d").default] = partial(max_pool, rank)
    for operator in (aten.max_pool2d_with_indices.default, aten.max_pool3d_with_indices.default):
        entries[operator] = partial(_max_pool_with_indices, operator)
    for operator in (aten._adaptive_avg_pool2d.default, aten._adaptive_avg_pool3d.default):
        entries[operator] = partial(_adaptive_average_pool, table.get(operator))
    for operator in (aten.adaptive_max_pool2d.default, aten.adaptive_max_pool3d.default):
        entries[operator] = _adaptive_max_pool
    return entries


def _each_axis(value: Any, rank: int) -> list[int]:
    values = list(value) if isinstance(value, Sequence) else [value]
    return values * rank if len(values) == 1 else values


def _flat_padding(before: Sequence[int], after: Sequence[int]) -> list[int]:
    return [size for pair in reversed(list(zip(before, after, strict=True))) for size in pair]


def _ceil_padding(spans: Sequence[int], stride: Sequence[int], padding: Sequence[int]) -> list[int]:
    """With this much after each axis, rounding down gives the windows of `ceil_mode`.

    Rounding up adds stride - 1, but no window starts beyond the input.
    """
    return [min(p + s - 1, k - 1) for k, s, p in zip(spans, stride, padding, strict=True)]


def max_pool(
    rank: int,
    values: Any,
    kernel_size: Any,
    stride: Any = (),
    padding: Any = 0,
    dilation: Any = 1,
    ceil_mode: bool = False,
) -> Any:
    """Brings a pool over `rank` axes to a batch of images or volumes, without `ceil_mode`."""
    window = [_each_axis(e, rank) for e in (kernel_size, stride or kernel_size, padding, dilation)]
    if values.ndim == rank + 1:
        return max_pool(rank, values[None], kernel_size, stride, padding, dilation, ceil_mode)[0]
    if rank == 1:
        size, step, margin, gap = (
            [unit, *each] for unit, each in zip((1, 1, 0, 1), window, strict=True)
        )
        return max_pool(2, values.unsqueeze(2), size, step, margin, gap, ceil_mode).squeeze(2)
    pool = getattr(aten, f"max_pool{rank}d_with_indices").default
    if ceil_mode:
        return _max_pool_with_indices(pool, values, kernel_size, stride, padding, dilation, True)[0]
    return pool(values, *window)[0]


def _max_pool_with_indices(
    pool: Any,
    values: Any,
    kernel: Any,
    stride: Any = (),
    padding: Any = 0,
    dilation: Any = 1,
    ceil_mode: bool = False,
) -> Any:
    if not ceil_mode:
        return NotImplemented
    rank = 2 if pool is aten.max_pool2d_with_indices.default else 3
    kernel, stride, padding, dilation = (
        _each_axis(each, rank) for each in (kernel, stride or kernel, padding, dilation)
    )
    spans = [(k - 1) * d + 1 for k, d in zip(kernel, dilation, strict=True)]
    after = _ceil_padding(spans, stride, padding)
    lowest = worst_value(values, largest=True)
    padded = functional.pad(values, _flat_padding(padding, after), value=lowest)
    best, places = pool(padded, kernel, stride, [0] * rank, dilation)
    # The places count the padding too.
    indices, step = 0, 1
    for axis in range(-1, -rank - 1, -1):
        indices = indices + (places % padded.shape[axis] - padding[axis]) * step
        places, step = places // padded.shape[axis], step * values.shape[axis]
    return best, indices


def average_pool(
    rank: int,
    values: Any,
    kernel_size: Any,
    stride: Any = (),
    padding: Any = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: int | None = None,
) -> Any:
    """Like `max_pool`. Returns `NotImplemented` where PyTorch's own operator will do."""
    kernel, stride, padding = (
        _each_axis(each, rank) for each in (kernel_size, stride or kernel_size, padding)
    )
    options = (ceil_mode, count_include_pad, divisor_override)

    def pool(rank: int, *arguments: Any) -> Any:
        result = average_pool(rank, *arguments)
        return getattr(aten, f"avg_pool{rank}d")(*arguments) if result is NotImplemented else result

    if values.ndim == rank + 1:
        return pool(rank, values[None], kernel, stride, padding, *options)[0]
    if rank == 1:
        window = ([1, *kernel], [1, *stride], [0, *padding])
        return pool(2, values.unsqueeze(2), *window, *options).squeeze(2)
    if not ceil_mode:
        return NotImplemented
    axes = list(zip(values.shape[2:], kernel, stride, padding, strict=True))
    if is_static(values.shape[2:]) and all((n + 2 * p - k) % s == 0 for n, k, s, p in axes):
        return NotImplemented
    padded = functional.pad(values, _flat_padding(padding, _ceil_padding(kernel, stride, padding)))
    means = getattr(aten, f"avg_pool{rank}d")(padded, kernel, stride)
    if divisor_override:
        return means * (math.prod(kernel) / divisor_override)
    for axis, (size, k, s, p) in enumerate(axes):
        starts = torch.arange(means.shape[2 + axis]) * s - p
        counted = p if count_include_pad else 0
        counts = (starts + k).clamp(max=size + counted) - starts.clamp(min=-counted)
        means = means * (k / counts).to(means.dtype).reshape(-1, *[1] * (rank - 1 - axis))
    return means


def _in_window(size: Any, count: Any) -> Any:
    """Window i of `count` is from floor(i * size / count) to ceil((i + 1) * size / count)."""
    windows, places = torch.arange(count).unsqueeze(1), torch.arange(size).unsqueeze(0)
    return (windows * size < (places + 1) * count) & (places * count < (windows + 1) * size)


def _adaptive_average_pool(static: Any, values: Any, counts: Sequence[Any]) -> Any:
    if static and is_static([*values.shape[-len(counts) :], *counts]):
        return static(values, counts)
    for axis, count in zip(range(-len(counts), 0), counts, strict=True):
        inside = _in_window(values.shape[axis], count)
        sums = torch.where(inside, values.transpose(axis, -1).unsqueeze(-2), 0).sum(-1)
        values = (sums / inside.sum(-1)).transpose(axis, -1)
    return values.contiguous()


def _adaptive_max_pool(values: Any, counts: Sequence[Any]) -> Any:
    """Of equal elements, the first gives the index."""
    sizes = values.shape[-len(counts) :]
    places = torch.arange(math.prod(sizes)).reshape(sizes).expand(values.shape)
    for axis, count in reversed(list(zip(range(-len(counts), 0), counts, strict=True))):
        inside = _in_window(values.shape[axis], count)
        rows, row_places = (each.transpose(axis, -1).unsqueeze(-2) for each in (values, places))
        best = torch.where(inside, rows, worst_value(values, largest=True)).amax(-1)
        found = inside & ((rows == best.unsqueeze(-1)) | (rows != rows))
        first = torch.where(found, row_places, torch.iinfo(torch.int64).max).amin(-1)
        values, places = best.transpose(axis, -1), first.transpose(axis, -1)
    return values.contiguous(), places.contiguous()
