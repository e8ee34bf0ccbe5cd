"""Operators that write elements at indices from another tensor, one after the other."""

from ...linalg.code import require
from ...linalg.elements import INT64, is_float
from ...linalg.reductions import Target, scatter
from ...linalg.sizes import product
from ...linalg.tensors import Shape, Tensor, full
from ...linalg.views import conform, replaced, reshape
from ..registry import fixed_axis, one_of, operator
from ..windows import Window
from .gathers import read_index, read_tuple
from .shapes import valid_shape

_COMBINERS = {"none": "", "add": "add", "mul": "multiply", "max": "maximum", "min": "minimum"}


def _scatter_reduce(x: Tensor, updates: Tensor, target: Target, reduction: str) -> Tensor:
    if reduction != "mean":
        return scatter(x, updates, target, one_of("reduction", reduction, _COMBINERS))
    totals = scatter(x, updates, target, "add")
    counts = scatter(full(x.shape, 1, INT64), full(updates.shape, 1, INT64), target, "add")
    counts = counts.to(x.dtype)
    if is_float(x.dtype):
        return totals / counts
    below = (totals.apply("remainder", counts) < 0).to(x.dtype)
    return totals / counts - below


@operator("ScatterElements", "Scatter", widens=True)
def _scatter_elements(
    x: Tensor, indices: Tensor, updates: Tensor, *, axis: int, reduction: str = "none"
) -> Tensor:
    axis = fixed_axis(axis, x.rank)
    require(int(x.rank == indices.rank), "indices of the data's rank")

    def target(at: Shape) -> Shape:
        return replaced(at, axis, read_index(indices.at(*at), x.shape[axis]))

    return _scatter_reduce(x, conform(updates, indices.shape), target, reduction)


@operator("ScatterND", widens=True)
def _scatter_nd(x: Tensor, indices: Tensor, updates: Tensor, *, reduction: str = "none") -> Tensor:
    outer = indices.rank - 1
    updates = conform(updates, [*indices.shape[:-1], *x.shape[int(indices.shape[-1]) :]])
    return _scatter_reduce(
        x, updates, lambda at: [*read_tuple(indices, at[:outer], x.shape), *at[outer:]], reduction
    )


@operator("TensorScatter")
def _tensor_scatter(
    cache: Tensor, update: Tensor, starts: Tensor | None = None, *, axis: int, mode: str
) -> Tensor:
    axis = fixed_axis(axis, cache.rank)
    wraps = one_of("mode", mode, {"linear": False, "circular": True})

    def target(at: Shape) -> Shape:
        index = at[axis] + (0 if starts is None else starts.at(at[0]).size())
        return replaced(at, axis, index % cache.shape[axis] if wraps else index)

    update = conform(update, replaced(cache.shape, axis, update.shape[axis]))
    return scatter(cache, update, target)


@operator("MaxUnpool")
def _max_unpool(
    x: Tensor, indices: Tensor, output_shape: Tensor | None = None, *, window: Window
) -> Tensor:
    shape = list(x.shape)
    for i, (stride, dilation) in enumerate(window.steps(x.rank - 2)):
        reach = (window.kernel_shape[i] - 1) * dilation + 1
        shape[2 + i] = (shape[2 + i] - 1) * stride + reach - sum(window.given_padding(i))
    if output_shape is not None:
        shape = list(valid_shape(output_shape.sizes()))
    indices, zeros = conform(indices, x.shape), full([product(shape)], 0, x.dtype)
    return reshape(scatter(zeros, x, lambda at: [indices.at(*at).size()]), shape)
