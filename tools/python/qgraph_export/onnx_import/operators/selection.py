"""Operators whose results are chosen or ordered by the data."""

from typing import Any

from ...linalg.code import require
from ...linalg.control import repeat
from ...linalg.elements import BOOL, INT64
from ...linalg.reductions import scan, scatter
from ...linalg.scalars import Scalar
from ...linalg.sizes import Size, at_most, equal, maximum, minimum, product
from ...linalg.sorting import first_positions, is_below, sorted_positions, true_positions
from ...linalg.tensors import Tensor, empty, generate
from ...linalg.views import concatenate, move_axis, narrow, reshape, stack
from ..registry import Integers, fixed_axis, integer, operator
from .gathers import gather, gather_elements


@operator("TopK", ignores=["sorted"])
def _top_k(x: Tensor, k: Integers, *, axis: int, largest: int = 1) -> tuple[Tensor, Tensor]:
    axis, count = fixed_axis(axis, x.rank), integer(k)
    moved = move_axis(x, axis, -1)
    length = moved.shape[-1]
    require(minimum(at_most(0, count), at_most(count, length)), f"a k from 0 to {length}")
    indices = move_axis(sorted_positions(moved, count, bool(largest)), -1, axis)
    return gather_elements(x, indices, axis=axis), indices


@operator("NonZero")
def _non_zero(x: Tensor) -> Tensor:
    flat = true_positions(reshape(x.to(BOOL), [x.count]))
    indices = []
    for size in reversed(x.shape[1:]):
        indices.append(flat.apply("remainder", maximum(size, 1)))
        flat = flat / maximum(size, 1)
    return stack([flat, *reversed(indices)], 0) if x.rank else empty([0, flat.count], INT64)


@operator("Compress")
def _compress(x: Tensor, condition: Tensor, *, axis: int | None = None) -> Tensor:
    if axis is None:
        x, axis = reshape(x, [x.count]), 0
    return gather(x, true_positions(condition), axis=axis)


def _stable_order(keys: Tensor) -> Tensor:
    """Sorts the rows of a matrix as words."""
    length, width = keys.shape

    def precedes(_: Size, i: Size, j: Size) -> Scalar:
        def step(column: Size, later: Scalar) -> list[Scalar]:
            a, b = (keys.at(row, width - 1 - column) for row in (i, j))
            return [is_below(a, b) | (later & ~is_below(b, a))]

        return repeat(width, [Scalar.of(False, BOOL)], step)[0]

    return reshape(first_positions(1, length, length, precedes), [length])


@operator("Unique")
def _unique(x: Tensor, *, sorted_: int, axis: int | None = None) -> tuple[Any, ...]:
    if axis is None:
        x, axis = reshape(x, [x.count]), 0
    moved = move_axis(x, fixed_axis(axis, x.rank), 0)
    length, width = moved.shape[0], product(moved.shape[1:])
    keys = reshape(moved, [length, width])
    order = _stable_order(keys)

    def starts_run(at: list[Size]) -> Scalar:
        rows = [order.at(place).size() for place in (at[0], maximum(at[0] - 1, 0))]

        def step(column: Size, differs: Scalar) -> list[Scalar]:
            return [differs | is_below(*(keys.at(row, column) for row in reversed(rows)))]

        return repeat(width, [Scalar.of(equal(at[0], 0), BOOL)], step)[0]

    def inverted(values: Tensor, places: Tensor) -> Tensor:
        return scatter(values, values, lambda at: [places.at(*at).size()])

    is_start = generate([length], starts_run)
    starts = true_positions(is_start)
    ends = narrow(concatenate([starts, Tensor.of([length], INT64)], 0), 0, 1, starts.count)
    runs = scan(reshape(is_start.to(INT64), [1, length, 1]), "add", False, False) - 1
    firsts, counts = gather(order, starts, axis=0), ends - starts
    inverse = inverted(reshape(runs, [length]), order)
    if not sorted_:
        appearance = _stable_order(reshape(firsts, [firsts.count, 1]))
        firsts, counts = (gather(each, appearance, axis=0) for each in (firsts, counts))
        ranks = inverted(generate(firsts.shape, lambda at: Scalar.of(at[0])), appearance)
        inverse = gather(ranks, inverse, axis=0)
    return gather(x, firsts, axis=axis), firsts, inverse, counts
