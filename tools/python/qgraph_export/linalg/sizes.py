"""Integers that are known only at run time, as polynomials with bounds.

`==` says whether two sizes are provably equal. A condition is a size that is 0 or 1.
"""

import hashlib
import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import NoReturn, TypeAlias

# What folding assumes of every axis. It is an end that exporters give to an open slice.
LARGEST_AXIS = 2**31 - 1
Bounds = tuple[int, int]


class RefusedError(Exception):
    """What cannot be written, in words that follow an operator's name."""


@dataclass(frozen=True, order=True)
class Atom:
    """A factor of a polynomial: a value of the IR, or a function of other sizes."""

    key: str
    kind: str = field(compare=False)
    operands: tuple["Size", ...] = field(compare=False)
    limits: Bounds = field(compare=False)
    label: str = field(compare=False)


Terms = dict[tuple[Atom, ...], int]


class Symbol:
    """A sum of products of atoms."""

    def __init__(self, terms: Terms, limits: Bounds) -> None:
        self.terms = dict(sorted(terms.items(), key=lambda term: (not term[0], term[0])))
        self.limits = limits

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Symbol) and self.terms == other.terms

    def __hash__(self) -> int:
        return hash(tuple(self.terms.items()))

    def __bool__(self) -> NoReturn:
        raise RefusedError(f"needs {self} to be fixed, which --shape may do")

    def __index__(self) -> NoReturn:
        self.__bool__()

    def __str__(self) -> str:
        def term(atoms: tuple[Atom, ...], factor: int) -> str:
            number = [] if factor == 1 and atoms else [str(factor)]
            return " * ".join([*number, *(atom.label for atom in atoms)])

        return " + ".join(term(*each) for each in self.terms.items()).replace("+ -", "- ")

    def __add__(self, other: "Size") -> "Size":
        terms = dict(self.terms)
        for atoms, factor in terms_of(other).items():
            terms[atoms] = terms.get(atoms, 0) + factor
        return _polynomial(terms, _add_bounds(self.limits, bounds(other)))

    def __mul__(self, other: "Size") -> "Size":
        terms: Terms = {}
        for left, a in self.terms.items():
            for right, b in terms_of(other).items():
                atoms = tuple(sorted(left + right))
                terms[atoms] = terms.get(atoms, 0) + a * b
        return _polynomial(terms, _multiply_bounds(self.limits, bounds(other)))

    __radd__ = __add__
    __rmul__ = __mul__

    def __neg__(self) -> "Size":
        return self * -1

    def __sub__(self, other: "Size") -> "Size":
        return self + -other

    def __rsub__(self, other: int) -> "Size":
        return -self + other

    def __floordiv__(self, other: "Size") -> "Size":
        return _divide(self, other)

    def __rfloordiv__(self, other: int) -> "Size":
        return _divide(other, self)

    def __mod__(self, other: "Size") -> "Size":
        return self - self // other * other

    def __rmod__(self, other: int) -> "Size":
        return other - other // self * self

    @property
    def atom(self) -> Atom | None:
        """The one atom that this is, if any."""
        (atoms, factor), *others = self.terms.items()
        return atoms[0] if len(atoms) == 1 and factor == 1 and not others else None


Size: TypeAlias = int | Symbol


def bounds(size: Size) -> Bounds:
    """Returns the least and the greatest value that a size can have."""
    return size.limits if isinstance(size, Symbol) else (size, size)


def at_least(size: Size, low: int) -> Size:
    """Returns the same size, with the knowledge that it is not below `low`."""
    if isinstance(size, int) or size.limits[0] >= low:
        return size
    return Symbol(size.terms, (low, max(low, size.limits[1])))


def variable(name: str, label: str, limits: Bounds = (0, LARGEST_AXIS)) -> Size:
    """Returns the size that the `index` value of this name holds."""
    return _polynomial({(Atom(name, "value", (), limits, label),): 1}, limits)


def terms_of(size: Size) -> Terms:
    """Returns the factor of each product of atoms."""
    return size.terms if isinstance(size, Symbol) else {(): size}


def atoms_in_order(size: Size, is_done: Callable[[Atom], bool]) -> Iterator[Atom]:
    """Yields the atoms of a size that the caller has yet to do, each after those of its operands.

    Sizes nest as deep as a graph is long, so this does not recurse.
    """

    def open_atoms(*sizes: Size) -> list[Atom]:
        return [x for each in sizes for atoms in terms_of(each) for x in atoms if not is_done(x)]

    pending = open_atoms(size)
    while pending:
        if is_done(pending[-1]):
            pending.pop()
        elif parts := open_atoms(*pending[-1].operands):
            pending += parts
        else:
            yield pending.pop()


def variables(*sizes: Size) -> set[str]:
    """Returns the names of the values that sizes are computed from."""
    seen: set[Atom] = set()
    for size in sizes:
        for atom in atoms_in_order(size, seen.__contains__):
            seen.add(atom)
    return {atom.key for atom in seen if atom.kind == "value"}


def less(a: Size, b: Size) -> Size:
    """The condition `a < b`."""
    if _is_at_most(a + 1, b):
        return 1
    return 0 if _is_at_most(b, a) else _function("less", (a, b), (0, 1))


def at_most(a: Size, b: Size) -> Size:
    """The condition `a <= b`."""
    return 1 - less(b, a)


def equal(a: Size, b: Size) -> Size:
    """The condition that `a` equals `b`."""
    low, high = bounds(a - b)
    if low > 0 or high < 0:
        return 0
    return 1 if low == high else _function("equal", _ordered((a, b)), (0, 1))


def select(condition: Size, a: Size, b: Size) -> Size:
    """`a` if the condition holds, else `b`."""
    if isinstance(condition, int) or a == b:
        return b if condition == 0 else a
    ends = (*bounds(a), *bounds(b))
    return _function("select", (condition, a, b), (min(ends), max(ends)))


def minimum(a: Size, b: Size) -> Size:
    """The smaller size, which for conditions is their conjunction."""
    if _is_at_most(a, b) or _is_at_most(b, a):
        return a if _is_at_most(a, b) else b
    low, high = map(min, bounds(a), bounds(b))
    return _function("min", _ordered((a, b)), (low, high))


def maximum(a: Size, b: Size) -> Size:
    """The larger size, which for conditions is their disjunction."""
    if _is_at_most(a, b) or _is_at_most(b, a):
        return b if _is_at_most(a, b) else a
    low, high = map(max, bounds(a), bounds(b))
    return _function("max", _ordered((a, b)), (low, high))


def clamp(size: Size, low: Size, high: Size) -> Size:
    """Limits a size from below, and then from above."""
    return minimum(maximum(size, low), high)


def divide_up(a: Size, b: Size) -> Size:
    """Rounds `a / b` up."""
    return (a + b - 1) // b if bounds(b)[0] > 0 else -(-a // b)


def product(sizes: Iterable[Size]) -> Size:
    """Multiplies sizes."""
    return math.prod(sizes)


def are_one_together(a: Size, b: Size) -> bool:
    """Whether one size is the other, cut off at 2 or more, as a table's slice is."""
    for whole, cut in ((a, b), (b, a)):
        atom = cut.atom if isinstance(cut, Symbol) else None
        if atom and atom.kind == "min" and whole in atom.operands:
            return all(size == whole or bounds(size)[0] > 1 for size in atom.operands)
    return a == b


def first_not_one(a: Size, b: Size) -> Size:
    """The size that two broadcast to, in a form that does not depend on the order of doing so."""
    members: set[Size] = set()
    for size in (a, b):
        atom = size.atom if isinstance(size, Symbol) else None
        members.update(atom.operands if atom and atom.kind == "broadcast" else [size])
    ends = (*bounds(a), *bounds(b))
    return _function("broadcast", _ordered(members), (min(ends), max(ends)))


def _add_bounds(a: Bounds, b: Bounds) -> Bounds:
    return a[0] + b[0], a[1] + b[1]


def _multiply_bounds(a: Bounds, b: Bounds) -> Bounds:
    corners = [x * y for x in a for y in b]
    return min(corners), max(corners)


def _polynomial(terms: Terms, known: Bounds | None = None) -> Size:
    terms = {atoms: factor for atoms, factor in terms.items() if factor}
    if not any(terms):
        return terms.get((), 0)
    limits = (0, 0)
    for atoms, factor in terms.items():
        term = (factor, factor)
        for atom in atoms:
            term = _multiply_bounds(term, atom.limits)
        limits = _add_bounds(limits, term)
    known = known or limits
    return Symbol(terms, (max(limits[0], known[0]), min(limits[1], known[1])))


def _key(size: Size) -> str:
    return repr([([atom.key for atom in atoms], n) for atoms, n in terms_of(size).items()])


def _ordered(sizes: Iterable[Size]) -> tuple[Size, ...]:
    return tuple(sorted(sizes, key=_key))


def _function(kind: str, operands: tuple[Size, ...], limits: Bounds) -> Size:
    # Operands share their parts, so their whole text could grow exponentially.
    key = hashlib.sha256(" ".join([kind, *map(_key, operands)]).encode()).hexdigest()
    label = f"{kind}({', '.join(map(str, operands))})"
    atom = Atom(key, kind, operands, limits, label if len(label) < 80 else "a computed size")
    return _polynomial({(atom,): 1})


def _is_at_most(a: Size, b: Size, depth: int = 2) -> bool:
    """Whether `a <= b` is certain."""
    if bounds(b - a)[0] >= 0:
        return True
    left, right = (x.atom if isinstance(x, Symbol) and depth else None for x in (a, b))
    if left and left.kind in ("min", "max"):
        join = any if left.kind == "min" else all
        if join(_is_at_most(x, b, depth - 1) for x in left.operands):
            return True
    if right and right.kind in ("min", "max"):
        join = any if right.kind == "max" else all
        return join(_is_at_most(a, x, depth - 1) for x in right.operands)
    return False


def _divide(a: Size, b: Size) -> Size:
    """floor((q * b + r) / b) = q + floor(r / b)"""
    if b == 0:
        raise RefusedError("divides a size by zero")
    if a == b:
        return 1
    whole: Terms = {}
    (divisors, divisor), *others = terms_of(b).items()
    for atoms, factor in {} if others else terms_of(a).items():
        left = list(atoms)
        has_divisors = all(atoms.count(each) >= divisors.count(each) for each in divisors)
        if has_divisors and (factor % divisor == 0 or not atoms):
            for each in divisors:
                left.remove(each)
            whole[tuple(left)] = factor // divisor
    quotient = _polynomial(whole)
    rest = a - quotient * b
    if rest != 0:
        low, high = bounds(rest)
        reach = max(-low, high)
        if isinstance(b, int) and b > 0:
            low, high = low // b, high // b
        else:
            low, high = (0, high) if min(low, bounds(b)[0]) >= 0 else (-reach, reach)
        quotient += low if low == high else _function("floor_divide", (rest, b), (low, high))
    return at_least(quotient, 0) if min(bounds(a)[0], bounds(b)[0]) >= 0 else quotient
