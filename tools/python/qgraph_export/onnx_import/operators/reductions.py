"""Reductions, running totals, and the positions of extremes."""

from collections.abc import Callable
from functools import partial

from ...linalg.code import require
from ...linalg.elements import FLOAT64, INT64, is_float
from ...linalg.reductions import accumulator, neutral, reduce_where, scan
from ...linalg.scalars import Scalar
from ...linalg.sizes import less, product, select
from ...linalg.tensors import Shape, Tensor, full, generic, position
from ...linalg.views import along, replaced, reshape
from ..registry import (
    Integers,
    Node,
    checked_axis,
    fixed_axis,
    flag_axes,
    integer,
    integers,
    operator,
)
from .activations import as_rows
from .creation import count_up
from .shapes import around_axis, drop_axes

Reduction = Callable[[Tensor, Shape], Tensor]


def _sum(x: Tensor, flags: Shape) -> Tensor:
    return reduce_where(x, "add", flags)


def _mean(x: Tensor, flags: Shape) -> Tensor:
    count = product(select(flag, size, 1) for flag, size in zip(flags, x.shape, strict=True))
    return _sum(x, flags) / count


def _log_sum_exp(x: Tensor, flags: Shape) -> Tensor:
    largest = reduce_where(x, "maximum", flags)
    shift = (abs(largest) < float("inf")).choose(largest, 0)
    return _sum((x - shift).apply("exp"), flags).apply("log") + shift


def _in_floats(reduction: Reduction) -> Reduction:
    return lambda x, flags: reduction(x if is_float(x.dtype) else x.to(FLOAT64), flags).to(x.dtype)


_REDUCTIONS: dict[str, Reduction] = {
    "L1": lambda x, flags: _sum(abs(x), flags),
    "L2": _in_floats(lambda x, flags: _sum(x * x, flags).apply("sqrt")),
    "LogSum": _in_floats(lambda x, flags: _sum(x, flags).apply("log")),
    "LogSumExp": _in_floats(_log_sum_exp),
    "Max": lambda x, flags: reduce_where(x, "maximum", flags),
    "Mean": _mean,
    "Min": lambda x, flags: reduce_where(x, "minimum", flags),
    "Prod": lambda x, flags: reduce_where(x, "multiply", flags),
    "Sum": _sum,
    "SumSquare": lambda x, flags: _sum(x * x, flags),
}


def _reduce(
    reduction: Reduction,
    x: Tensor,
    axes: Integers = None,
    *,
    keepdims: int = 1,
    noop_with_empty_axes: int = 0,
) -> Tensor:
    chosen = integers(axes) or range(0 if noop_with_empty_axes else x.rank)
    flags = flag_axes(chosen, x.rank)
    result = reduction(x, flags)
    count = sum(flags)
    count = count if isinstance(count, int) else len(chosen)
    return result if keepdims else drop_axes(result, flags, count)


reduce_mean = partial(_reduce, _mean)
for _name, _reduction in _REDUCTIONS.items():
    operator(f"Reduce{_name}", widens=True)(partial(_reduce, _reduction))


def find_extreme(x: Tensor, combiner: str, axis: int, last: bool) -> Tensor:
    """Returns the first or the last position of the maximum or minimum along an axis."""
    require(less(0, x.shape[axis]), "an axis that is not empty")

    def step(element: Scalar, best: Scalar, index: Scalar) -> list[Scalar]:
        a, b = (element, best) if combiner == "maximum" else (best, element)
        wins = a >= b if last else a > b
        here = Scalar.of(position(axis, x.shape[axis]))
        return [wins.choose(element, best), wins.choose(here, index)]

    shape, kept = replaced(x.shape, axis, 1), replaced(range(x.rank), axis, None)
    inits = accumulator(shape, neutral(combiner, x), x), full(shape, Scalar.of(0), INT64)
    return generic(x.rank, [(x, range(x.rank))], [(init, kept) for init in inits], step)[1]


def _arg_extreme(
    combiner: str, x: Tensor, *, axis: int, keepdims: int, select_last_index: int = 0
) -> Tensor:
    axis = fixed_axis(axis, x.rank)
    found = find_extreme(x, combiner, axis, bool(select_last_index))
    return found if keepdims else reshape(found, replaced(x.shape, axis))


operator("ArgMax")(partial(_arg_extreme, "maximum"))
operator("ArgMin")(partial(_arg_extreme, "minimum"))


@operator("Hardmax")
def _hardmax(x: Tensor, *, axis: int, node: Node) -> Tensor:
    rows, axis = as_rows(x, axis, node)
    places = along(count_up(rows.shape[axis]), axis, rows.rank)
    return reshape(find_extreme(rows, "maximum", axis, False).equals(places).to(x.dtype), x.shape)


def _accumulate(combiner: str, x: Tensor, axis: Tensor, *, exclusive: int, reverse: int) -> Tensor:
    shape = around_axis(x.shape, checked_axis(integer(axis), x.rank))
    return reshape(scan(reshape(x, shape), combiner, bool(exclusive), bool(reverse)), x.shape)


operator("CumSum", widens=True)(partial(_accumulate, "add"))
operator("CumProd", widens=True)(partial(_accumulate, "multiply"))
