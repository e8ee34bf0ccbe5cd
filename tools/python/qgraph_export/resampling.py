"""Decomposes the resizes that torch-mlir lacks, or in which it picks other pixels than PyTorch."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import torch

from .movement import is_static

aten = torch.ops.aten


def resampling_decompositions() -> dict[Any, Any]:
    """Returns entries for a table of decompositions."""
    return {
        aten.upsample_nearest1d.vec: _nearest,
        aten.upsample_nearest2d.vec: _nearest,
        aten._upsample_bilinear2d_aa.default: partial(_antialiased, _triangle),
        aten._upsample_bicubic2d_aa.default: partial(_antialiased, _cubic),
    }


def respell_nearest(program: Any) -> None:
    """torch-mlir rounds a fractional scale up in this overload, which cannot be decomposed."""
    upsample = aten.upsample_nearest2d
    for node in program.graph.find_nodes(op="call_function", target=upsample.default):
        values, size, *scales = node.args
        by_scale = len(scales) == 2 and all(scales)
        node.target = upsample.vec
        node.args = (values, None, scales) if by_scale else (values, size, None)
        program.graph_module.recompile()


def _step(size: Any, count: Any, scale: float | None) -> Any:
    """The distance of two results in the input, rounded to f32 as PyTorch rounds it."""
    if scale:
        return torch.full((), 1 / scale, dtype=torch.float32)
    return torch.full((), size, dtype=torch.float32) / torch.full((), count, dtype=torch.float32)


def _nearest(values: Any, counts: Sequence[Any] | None, scales: Sequence[float] | None) -> Any:
    """torch-mlir divides by count / size, which rounds alike only for a power of two."""
    sizes = values.shape[2:]
    factors = scales
    if counts and is_static([*sizes, *counts]):
        factors = [count / size for size, count in zip(sizes, counts, strict=True)]
    if factors and all(each >= 1 and math.log2(each).is_integer() for each in factors):
        return NotImplemented
    places = []
    for axis, size in enumerate(sizes):
        scale = scales[axis] if scales else None
        count = counts[axis] if counts else torch.sym_int(size * scale)
        positions = torch.arange(count)
        place = (positions.float() * _step(size, count, scale)).long().clamp(max=size - 1)
        if scale and len(sizes) == 2:
            # PyTorch's kernel for images ignores the scale where it keeps or doubles a size.
            growth = torch.full((), count) - size
            place = torch.where(growth == 0, positions, place)
            place = torch.where(growth == size, positions >> 1, place)
        places.append(place)
    for axis, place in enumerate(places, 2):
        values = values.index_select(axis, place)
    return values


def _triangle(distance: Any) -> Any:
    return (1 - distance).clamp(min=0)


def _cubic(x: Any) -> Any:
    """Keys' kernel with a = -0.5."""
    near, far = (1.5 * x - 2.5) * x * x + 1, ((2.5 - 0.5 * x) * x - 4) * x + 2
    return torch.where(x < 1, near, torch.where(x < 2, far, 0))


def _antialiased(
    kernel: Callable[[Any], Any],
    values: Any,
    counts: Sequence[Any],
    align_corners: bool,
    *scales: float | None,
) -> Any:
    """Each axis is a product with a matrix, whose kernel widens by the factor of shrinking."""
    if not values.is_floating_point():
        return NotImplemented
    for axis, count, scale in zip((2, 3), counts, [*scales, None, None], strict=False):
        size = values.shape[axis]
        step = _step(size, count, scale)
        if align_corners:
            step = torch.where(torch.full((), count) > 1, _step(size - 1, count - 1, None), 0)
        centres = (torch.arange(count) + 0.5) * step
        offsets = (torch.arange(size) + 0.5).unsqueeze(1) - centres
        weights = kernel(offsets.abs() / step.clamp(min=1))
        weights = (weights / weights.sum(0)).to(values.dtype)
        values = (values.transpose(axis, -1) @ weights).transpose(axis, -1)
    return values.contiguous()
