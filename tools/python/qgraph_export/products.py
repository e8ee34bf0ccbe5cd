"""Decomposes the products that torch-mlir lacks, or spells in a way that fits no kernel."""

import math
from collections.abc import Sequence
from typing import Any

import torch

from .loop_ops import bisect, convolution, scatter_in_turn

aten = torch.ops.aten

_SUM, _MEAN, _MAX = range(3)
_FIRST_OPERANDS = ("values", "weight", "bias", "stride", "padding")


def product_decompositions() -> dict[Any, Any]:
    """Returns entries for a table of decompositions."""
    return {
        aten._cdist_forward.default: distances,
        aten._embedding_bag.default: _embedding_bag,
        aten._embedding_bag_forward_only.default: _embedding_bag,
        aten.addmv.default: _add_product,
        aten.cdist.default: distances,
        aten.conv3d.default: _convolve_volume,
        aten.conv_transpose3d.input: _convolve_volume_transposed,
        aten.convolution.default: _convolve,
        aten.embedding_bag.default: _embedding_bag,
        aten.embedding_bag.padding_idx: _embedding_bag,
    }


def _add_product(start: Any, matrix: Any, vector: Any, *, beta: Any = 1, alpha: Any = 1) -> Any:
    product = (matrix @ vector.unsqueeze(1)).squeeze(1) * alpha
    return product + start * beta if beta else product


def distances(left: Any, right: Any, p: float = 2, _mode: Any = None) -> Any:
    """From the differences, since |a|^2 + |b|^2 - 2ab loses the distance of near points."""
    gaps = (left.unsqueeze(-2) - right.unsqueeze(-3)).abs()
    if p == 0:
        return (gaps != 0).to(gaps.dtype).sum(-1)
    if p == 2:
        return (gaps * gaps).sum(-1).sqrt()
    return gaps.amax(-1) if p == math.inf else (gaps**p).sum(-1) ** (1 / p)


def _embedding_bag(
    table: Any,
    indices: Any,
    offsets: Any,
    _scale_gradient: bool = False,
    mode: int = _SUM,
    _sparse: bool = False,
    weights: Any = None,
    include_last_offset: bool = False,
    padding: int | None = None,
) -> Any:
    """Scatters each row into its bag, or into a spare one. The other results serve gradients."""
    count = offsets.shape[0] - include_last_offset
    bags = bisect(offsets.long(), torch.arange(indices.shape[0]), True) - 1
    if padding is not None and padding >= 0:
        bags = torch.where(indices == padding, count, bags)
    rows = torch.nn.functional.embedding(indices, table)
    if weights is not None:
        rows = rows * weights.unsqueeze(1)
    sizes = scatter_in_turn(bags.new_zeros(count + 1), 0, bags, torch.ones_like(bags), "sum")
    start = rows.new_full((count + 1, rows.shape[1]), -math.inf if mode == _MAX else 0)
    places = bags.unsqueeze(1).expand(rows.shape)
    totals = scatter_in_turn(start, 0, places, rows, "amax" if mode == _MAX else "sum")
    if mode == _MEAN:
        totals = totals / sizes.unsqueeze(1)
    return torch.where(sizes.unsqueeze(1) > 0, totals, 0).narrow(0, 0, count), bags, sizes, sizes


def _convolve(
    values: Any,
    weight: Any,
    bias: Any = None,
    stride: Sequence[int] = (1,),
    padding: Sequence[int] = (0,),
    dilation: Sequence[int] = (1,),
    transposed: bool = False,
    output_padding: Sequence[int] = (0,),
    groups: int = 1,
) -> Any:
    """torch-mlir's convolution of volumes fits no kernel, and has no groups."""
    if weight.ndim != 5:
        return NotImplemented
    steps, margins, gaps, extra = (
        list(each) * (3 // len(each)) for each in (stride, padding, dilation, output_padding)
    )
    dtype = torch.promote_types(values.dtype, torch.float32)
    batch = (values if values.ndim == 5 else values[None]).to(dtype)
    result = convolution(batch, weight.to(dtype), steps, margins, gaps, transposed, extra, groups)
    if bias is not None:
        result = result + bias.reshape(-1, 1, 1, 1)
    return (result if values.ndim == 5 else result[0]).to(values.dtype)


def _convolve_volume(*operands: Any) -> Any:
    names = (*_FIRST_OPERANDS, "dilation", "groups")
    return _convolve(**dict(zip(names, operands, strict=False)))


def _convolve_volume_transposed(*operands: Any) -> Any:
    names = (*_FIRST_OPERANDS, "output_padding", "groups", "dilation")
    return _convolve(**dict(zip(names, operands, strict=False)), transposed=True)
