"""Simplifies conditions on one size to the bounds that they amount to."""

import ast
import math
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from .conditions import Condition, size_name

_LONGEST_PERIOD = 4096
# Each inequality of integers as `sign * (left - right) >= least`.
_INEQUALITIES = {ast.GtE: (1, 0), ast.Gt: (1, 1), ast.LtE: (-1, 0), ast.Lt: (-1, 1)}


class _Term(NamedTuple):
    """A function of a size that grows by the same amount over each period, or a constant."""

    period: int
    constant: int | None = None


def simplify(conditions: Iterable[Condition]) -> list[Condition]:
    """Returns equivalent conditions, with one lower and one upper bound at most for each size."""
    kept: dict[str, str] = {}
    tightest: dict[str, int] = {}
    expressions = (ast.parse(each.text, mode="eval").body for each in conditions)
    for part in (part for each in expressions for part in _parts(each)):
        bound = _solve(part)
        if bound is None:
            kept[ast.unparse(part)] = ast.unparse(part)
        elif bound[0] < 0 or bound[1] > 0:
            sign, least = bound
            key = f"{size_name(*Condition(ast.unparse(part)).axes[0])} {'>=' if sign > 0 else '<='}"
            tightest[key] = max(least, tightest.get(key, least))
            kept[key] = f"{key} {sign * tightest[key]}"
    return [Condition(text) for text in kept.values()]


def _parts(node: ast.AST) -> Iterator[ast.AST]:
    if isinstance(node, ast.BoolOp) and isinstance(node.op, ast.And):
        yield from (part for each in node.values for part in _parts(each))
    else:
        yield node


def _solve(node: ast.AST) -> tuple[int, int] | None:
    """Returns `sign` and `least` if the condition is the same as `sign * size >= least`."""
    if not isinstance(node, ast.Compare) or type(node.ops[0]) not in _INEQUALITIES:
        return None
    sign, least = _INEQUALITIES[type(node.ops[0])]
    left, right = ast.unparse(node.left), ast.unparse(node.comparators[0])
    margin = Condition(f"{sign} * (({left}) - ({right})) - {least}")
    if len(margin.axes) != 1:
        return None
    name = size_name(*margin.axes[0])
    try:
        period = margin.fold({name: _Term(1)}, _constant, _apply).period
    except NotImplementedError:
        return None
    slope = margin.value({name: period}) - margin.value({name: 0})
    direction = -1 if slope < 0 else 1
    margins = [margin.value({name: direction * each}) for each in range(period)]
    if slope == 0:
        return (1, 0) if min(margins) >= 0 else None
    firsts = [start - period * (each // abs(slope)) for start, each in enumerate(margins)]
    return (direction, min(firsts)) if max(firsts) - min(firsts) < period else None


def _constant(value: float) -> _Term:
    if not isinstance(value, int):
        raise NotImplementedError
    return _Term(1, value)


def _apply(name: str, *terms: _Term) -> _Term:
    period, last = math.lcm(*(each.period for each in terms)), terms[-1].constant
    if name == "neg":
        return _Term(period, None if last is None else -last)
    is_scaling = name == "mul" and any(each.constant is not None for each in terms)
    if name in ("floordiv", "mod") and last:
        period *= abs(last)
    elif name not in ("add", "sub") and not is_scaling:
        raise NotImplementedError
    if period > _LONGEST_PERIOD:
        raise NotImplementedError
    return _Term(period)
