"""Operators that read elements at indices from another tensor."""

from typing import Any

import numpy as np

from ...linalg.code import require
from ...linalg.elements import INT64
from ...linalg.scalars import Scalar
from ...linalg.sizes import Size, at_most, less, minimum
from ...linalg.tensors import Shape, Tensor, can_fold, generate
from ...linalg.views import conform, narrow, replaced, reshape
from ..registry import fixed_axis, from_end, integer, operator


def read_index(index: Scalar, size: Size) -> Size:
    """Counts a negative index from the end."""
    index = index.to(INT64)
    return (index < 0).choose(index + size, index).size()


def read_tuple(indices: Tensor, at: Shape, sizes: Shape) -> list[Size]:
    """Reads one position from the last axis of `indices`."""
    count = int(indices.shape[-1])
    require(int(count <= len(sizes)), f"tuples of at most {len(sizes)} indices")
    return [read_index(indices.at(*at, i), sizes[i]) for i in range(count)]


@operator("Gather")
def gather(x: Tensor, indices: Tensor, *, axis: int) -> Tensor:
    """NumPy's `take`."""
    axis = fixed_axis(axis, x.rank)
    size, shape = x.shape[axis], replaced(x.shape, axis, *indices.shape)
    if indices.known is not None and indices.count == 1:
        index = integer(indices)
        require(minimum(at_most(-size, index), less(index, size)), f"an index below {size}")
        return reshape(narrow(x, axis, from_end(index, size), 1), shape)
    if x.known is not None and indices.constant is not None and can_fold(shape):
        return Tensor.of(np.take(x.known, indices.constant, axis), x.dtype)
    end = axis + indices.rank

    def element(at: Shape, index: Scalar) -> Scalar:
        return x.at(*at[:axis], read_index(index, size), *at[end:])

    return generate(shape, element, (indices, range(axis, end)))


@operator("GatherElements")
def gather_elements(x: Tensor, indices: Tensor, *, axis: int) -> Tensor:
    """NumPy's `take_along_axis`."""
    axis = fixed_axis(axis, x.rank)
    require(int(x.rank == indices.rank), "indices of the data's rank")

    def element(at: Shape, index: Scalar) -> Scalar:
        return x.at(*replaced(at, axis, read_index(index, x.shape[axis])))

    return generate(indices.shape, element, (indices, range(x.rank)))


@operator("GatherND", "com.microsoft.GatherND")
def _gather_nd(x: Tensor, indices: Tensor, *, batch_dims: int = 0) -> Any:
    indices = conform(indices, [*x.shape[:batch_dims], *indices.shape[batch_dims:]])
    outer = indices.rank - 1

    def element(at: Shape) -> Scalar:
        chosen = read_tuple(indices, at[:outer], x.shape[batch_dims:])
        return x.at(*at[:batch_dims], *chosen, *at[outer:])

    return generate([*indices.shape[:-1], *x.shape[batch_dims + int(indices.shape[-1]) :]], element)
