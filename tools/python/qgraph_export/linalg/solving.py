"""Finds sizes of the arguments that meet a function's assertions."""

import functools
import math
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any

import numpy as np

from .elements import INT64, wrapped
from .sizes import Atom, Size, atoms_in_order, terms_of, variables

_CHOICES = np.arange(1, 4097)
_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "less": np.less,
    "equal": np.equal,
    "select": np.where,
    "min": np.minimum,
    "max": np.maximum,
    "floor_divide": np.floor_divide,
    "broadcast": lambda *sizes: functools.reduce(lambda a, b: np.where(b == 1, a, b), sizes),
}


def solve(
    conditions: Sequence[Size], start: Mapping[str, int], alike: Collection[str]
) -> dict[str, int] | None:
    """Returns values of the variables, near `start`, that meet the conditions on them alone.

    The search is greedy. For the first condition that fails, it tries each size on each of its
    variables, on all of them, and on the group `alike`, and keeps the change that gets furthest.
    """
    values = dict(start)
    reached = int(_count_met(conditions, values)[0])
    while reached < len(conditions):
        own = sorted(variables(conditions[reached]))
        groups = [*([name] for name in own), own, alike]
        changes = (_best_change(conditions, values, group) for group in groups if group)
        count, values = max(changes, key=lambda change: (change[0], -sum(change[1].values())))
        if count <= reached:
            return None
        reached = count
    return values


def _best_change(
    conditions: Sequence[Size], values: dict[str, int], group: Collection[str]
) -> tuple[int, dict[str, int]]:
    """Gives a group the nearest size that meets most conditions. Also returns their number."""
    counts = _count_met(conditions, values | dict.fromkeys(group, _CHOICES))
    best = _CHOICES[counts == counts.max()]
    nearest = best[np.abs(best - max(values[name] for name in group)).argmin()]
    return int(counts.max()), values | dict.fromkeys(group, int(nearest))


def _count_met(conditions: Sequence[Size], values: Mapping[str, Any]) -> Any:
    """For each choice, counts the conditions before the first that fails."""
    # None is what depends on data.
    known: dict[Atom, Any] = {}

    def evaluate(size: Size) -> Any:
        terms = [
            [np.int64(wrapped(factor, INT64)), *(known[atom] for atom in atoms)]
            for atoms, factor in terms_of(size).items()
        ]
        is_open = any(each is None for term in terms for each in term)
        return None if is_open else sum(map(math.prod, terms))

    def apply(atom: Atom) -> Any:
        if atom.kind == "value":
            return values.get(atom.key)
        operands = list(map(evaluate, atom.operands))
        return None if any(x is None for x in operands) else _FUNCTIONS[atom.kind](*operands)

    counts, all_hold = np.zeros(len(_CHOICES), int), np.ones(len(_CHOICES), bool)
    with np.errstate(all="ignore"):
        for condition in conditions:
            for atom in atoms_in_order(condition, known.__contains__):
                known[atom] = apply(atom)
            if (holds := evaluate(condition)) is not None:
                all_hold &= holds != 0
            if not all_hold.any():
                break
            counts += all_hold
    return counts
