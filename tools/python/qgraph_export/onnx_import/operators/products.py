"""Products of matrices."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from ...linalg import reductions
from ...linalg.code import require
from ...linalg.control import repeat
from ...linalg.elements import BOOL
from ...linalg.scalars import Scalar
from ...linalg.sizes import Size, equal, less, product, select
from ...linalg.tensors import Shape, Tensor, full, generate
from ...linalg.views import conform, move_axis, narrow, pick, reshape, transpose
from ..registry import operator
from .packed_weights import packed_unless_rounded
from .reductions import find_extreme


@operator("MatMul", widens=True)
def matmul(a: Tensor, b: Tensor) -> Tensor:
    """NumPy's `matmul`."""
    return reductions.matmul(a, packed_unless_rounded(b, a, depth_axis=0))


def swap_last(x: Tensor) -> Tensor:
    """Transposes matrices. A vector stays as it is."""
    return move_axis(x, -1, -2) if x.rank > 1 else x


@operator("Gemm", widens=True)
def gemm(
    a: Tensor,
    b: Tensor,
    c: Tensor | None = None,
    *,
    alpha: float = 1,
    beta: float = 1,
    trans_a: int = 0,
    trans_b: int = 0,
) -> Tensor:
    """alpha * a @ b + beta * c"""
    require(int(b.rank == 2), "a matrix as its second input")
    b = packed_unless_rounded(b, a, depth_axis=int(bool(trans_b)))
    left, right = swap_last(a) if trans_a else a, swap_last(b) if trans_b else b
    y = _scaled(reductions.matmul(left, right), alpha)
    return y if c is None or beta == 0 else conform(y + _scaled(c, beta), y.shape)


def _scaled(x: Tensor, factor: float) -> Tensor:
    require(int(x.dtype.kind not in "iu" or factor == int(factor)), "whole factors for integers")
    return x if factor == 1 else x * factor


def _labels(term: str, rank: int) -> list[Any]:
    """The axes under an ellipsis are numbered from the end, as they broadcast."""
    before, dots, after = term.partition("...")
    hidden = rank - len(before) - len(after)
    require(int(hidden >= 0 if dots else hidden == 0), f"the term '{term}' to have {rank} axes")
    return [*before, *range(-hidden, 0), *after]


def _simplify(x: Tensor, labels: list[Any], needed: Sequence[Any]) -> tuple[Tensor, list[Any]]:
    """Takes the diagonal of repeated labels, and sums over those that are not needed."""
    distinct = list(dict.fromkeys(labels))
    if distinct != labels:
        sizes = dict(zip(labels, x.shape, strict=True))
        source = conform(x, [sizes[label] for label in labels]), [*map(distinct.index, labels)]
        x = generate([sizes[label] for label in distinct], lambda _, element: element, source)
    kept = [axis for axis, label in enumerate(distinct) if label in needed]
    total = reductions.reduce(x, "add", set(range(x.rank)) - set(kept))
    return reshape(total, [x.shape[axis] for axis in kept]), [distinct[axis] for axis in kept]


@operator("Einsum", widens=True)
def _einsum(*inputs: Tensor, equation: str) -> Tensor:
    terms, arrow, result = equation.replace(" ", "").partition("->")
    labels = [_labels(term, x.rank) for term, x in zip(terms.split(","), inputs, strict=True)]
    counts = Counter(label for each in labels for label in each)
    if not arrow:
        once = sorted(x for x, count in counts.items() if isinstance(x, str) and count == 1)
        result = "..." + "".join(once)
    hidden = sum(isinstance(label, int) for label in counts) if "..." in result else 0
    out = _labels(result, len(result.replace("...", "")) + hidden)

    def later(index: int) -> list[Any]:
        return [*out, *(label for each in labels[index:] for label in each)]

    x, own = _simplify(inputs[0], labels[0], later(1))
    for index in range(1, len(inputs)):
        y, other = _simplify(inputs[index], labels[index], [*own, *later(index + 1)])
        joint = [label for label in dict.fromkeys(later(index + 1)) if label in own + other]
        x, own = reductions.contract(x, own, y, other, joint), joint
    return transpose(x, [own.index(label) for label in out])


@operator("Det", widens=True)
def _determinant(x: Tensor) -> Tensor:
    """Eliminates with partial pivoting."""
    *batch, size, _ = x.shape
    count = product(batch)

    def step(k: Size, rows: Tensor, result: Tensor) -> list[Tensor]:
        candidates = abs(narrow(pick(rows, 2, k), 1, k, size - k))
        pivots = find_extreme(candidates, "maximum", 1, last=False)

        def swapped(at: Shape, pivot: Scalar) -> Scalar:
            other = pivot.size() + k
            row = select(equal(at[1], k), other, select(equal(at[1], other), k, at[1]))
            return rows.at(at[0], row, at[2])

        moved = generate(rows.shape, swapped, (pivots, [0, None]))

        def eliminated(at: Shape, own: Scalar) -> Scalar:
            pivot = moved.at(at[0], k, k)
            change = moved.at(at[0], at[1], k) / pivot * moved.at(at[0], k, at[2])
            return (Scalar.of(less(k, at[1]), BOOL) & ~pivot.equals(0)).choose(own - change, own)

        result = result * narrow(pick(moved, 2, k), 1, k, 1)
        return [
            generate(rows.shape, eliminated, (moved, range(3))),
            pivots.equals(0).choose(result, -result),
        ]

    state = [reshape(x, [count, size, size]), full([count, 1], 1, x.dtype)]
    return reshape(repeat(size, state, step)[1], batch)
