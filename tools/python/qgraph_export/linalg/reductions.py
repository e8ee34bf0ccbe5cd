"""Combining elements: reductions, running totals, scatters and products of tensors."""

from collections.abc import Callable, Collection, Sequence
from typing import Any

import numpy as np

from .code import require
from .control import repeat, repeat_over
from .elements import INT64, extremes
from .primitives import PRIMITIVES
from .scalars import Scalar
from .sizes import Size, product, select
from .tensors import Axes, Shape, Tensor, broadcast_shape, can_fold, empty, full, generic, position
from .views import (
    broadcast_to,
    common_size,
    conform,
    count_dynamic,
    insert,
    narrow,
    reshape,
    transpose,
)

# Maps the position of an update to the position that it goes to.
Target = Callable[[Shape], Shape]


def neutral(combiner: str, x: Tensor) -> Any:
    """Returns the number that a reduction starts from."""
    low, high = extremes(x.dtype)
    return {"add": 0, "multiply": 1, "maximum": low, "minimum": high}[combiner]


def accumulator(shape: Shape, start: Any, x: Tensor) -> Tensor:
    """Returns a tensor to reduce elements of `x` into."""
    return full(shape, Scalar.of(start, x.dtype), x.dtype)


def reduce(x: Tensor, combiner: str, axes: Collection[int]) -> Tensor:
    """Combines the elements along some axes, whose size becomes 1."""
    return reduce_where(x, combiner, [int(axis in axes) for axis in range(x.rank)])


def reduce_where(x: Tensor, combiner: str, flags: Shape) -> Tensor:
    """Reduces the axes for which a condition holds."""
    shape = [select(flag, 1, size) for flag, size in zip(flags, x.shape, strict=True)]
    start = neutral(combiner, x)
    if tuple(shape) == x.shape:
        return x
    if x.count == 0:
        return full(shape, start, x.dtype)
    if x.constant is not None and can_fold(x.shape) and not count_dynamic(flags):
        axes = tuple(np.flatnonzero(flags))
        folded = PRIMITIVES[combiner].fold.reduce(x.constant, axes, keepdims=True)  # type: ignore[attr-defined]
        return Tensor.of(folded, x.dtype)
    if x.known is not None and x.dtype == INT64 and (combiner, *flags) == ("multiply", 1):
        return Tensor.of([product(x.sizes())], x.dtype)
    if count_dynamic(flags):
        window = [select(flag, size, 1) for flag, size in zip(flags, x.shape, strict=True)]

        def step(at: Shape, offsets: Shape, total: Scalar) -> Scalar:
            return total.apply(combiner, x.at(*(i + j for i, j in zip(at, offsets, strict=True))))

        return fold_window(accumulator(shape, start, x), window, step)
    kept = [None if flag else axis for axis, flag in enumerate(flags)]
    inputs, outputs = [(x, range(x.rank))], [(accumulator(shape, start, x), kept)]
    return generic(x.rank, inputs, outputs, lambda a, b: a.apply(combiner, b))[0]


def mean(x: Tensor, axes: Collection[int]) -> Tensor:
    """Averages along some axes, whose size becomes 1."""
    return reduce(x, "add", axes) / product(x.shape[axis] for axis in axes)


def fold_windows(inits: Sequence[Tensor], window: Shape, step: Callable[..., Any]) -> list[Tensor]:
    """Calls `step(indices, offsets, *totals)` for each element and each position of a window."""
    shape = inits[0].shape
    rank, loops = len(shape), len(shape) + len(window)

    def body(_: Scalar, *totals: Scalar) -> Any:
        indices = [position(loop, size) for loop, size in enumerate([*shape, *window])]
        return step(indices[:rank], indices[rank:], *totals)

    extent = (empty(window, INT64), range(rank, loops))
    return generic(loops, [extent], [(init, range(rank)) for init in inits], body)


def fold_window(init: Tensor, window: Shape, step: Callable[..., Scalar]) -> Tensor:
    """`fold_windows` with one result."""
    return fold_windows([init], window, step)[0]


def scan(x: Tensor, combiner: str, exclusive: bool, reverse: bool) -> Tensor:
    """Running totals along the middle one of three axes."""
    outer, length, inner = x.shape

    def step(count: Size, total: Tensor, result: Tensor) -> list[Tensor]:
        index = length - 1 - count if reverse else count
        after = total.apply(combiner, narrow(x, 1, index, 1))
        return [after, insert(total if exclusive else after, result, [0, index, 0])]

    start = accumulator([outer, 1, inner], neutral(combiner, x), x)
    return repeat(length, [start, empty(x.shape, x.dtype)], step)[1]


def scatter(
    x: Tensor, updates: Tensor, target: Target, combiner: str = "", extent: Shape | None = None
) -> Tensor:
    """Writes each update in turn, or with a combiner combines it with what is there.

    `extent` limits it to the first updates along each axis.
    """

    def step(at: Shape, result: Tensor) -> list[Tensor]:
        place, new = target(at), updates.at(*at)
        return [result.updated(new.apply(combiner, result.at(*place)) if combiner else new, *place)]

    return repeat_over(extent or updates.shape, [x], step)[0]


def multiply_add(
    loops: int, a: tuple[Tensor, Axes], b: tuple[Tensor, Axes], shape: Shape, axes: Axes
) -> Tensor:
    """Sums the products of two tensors over the loops that `axes` leaves out."""
    init = accumulator(shape, 0, a[0])
    if 0 in (a[0].count, b[0].count):
        return init
    return generic(loops, [a, b], [(init, axes)], lambda x, y, total: total + x * y)[0]


def contract(
    a: Tensor, left: Sequence[Any], b: Tensor, right: Sequence[Any], out: Sequence[Any]
) -> Tensor:
    """Multiplies tensors whose axes have labels, and sums over the labels that `out` lacks.

    A label of `out` broadcasts, and any other must be in both operands.
    """
    sizes: dict[Any, Size] = dict(zip([*left, *right], [*a.shape, *b.shape], strict=True))
    for label in [label for label in left if label in right]:
        both = [a.shape[left.index(label)], b.shape[right.index(label)]]
        sizes[label] = broadcast_shape(both[:1], both[1:])[0] if label in out else common_size(both)
    a, left = _fitted(a, left, sizes, out)
    b, right = _fitted(b, right, sizes, out)
    batch = [label for label in out if label in left and label in right]
    rows = [label for label in out if label not in right]
    columns = [label for label in out if label not in left]
    depth = [label for label in left if label not in out]
    is_linear = not batch and (a.is_weight or b.is_weight)
    if is_linear or all(count_dynamic([sizes[x] for x in g]) < 2 for g in (batch, rows, columns)):
        loops = [*out, *depth]
        first, second = ((x, [*map(loops.index, own)]) for x, own in ((a, left), (b, right)))
        return multiply_add(len(loops), first, second, [sizes[x] for x in out], range(len(out)))

    # A kernel's result can be split into only one dynamic size for each group of axes.
    def merged(x: Tensor, own: Sequence[Any], *groups: list[Any]) -> Tensor:
        x = transpose(x, [own.index(label) for group in groups for label in group])
        return reshape(x, [product(sizes[label] for label in group) for group in groups])

    a, b = merged(a, left, batch, rows, depth), merged(b, right, batch, depth, columns)
    order = [*batch, *rows, *columns]
    result = reshape(contract(a, "bmk", b, "bkn", "bmn"), [sizes[label] for label in order])
    return transpose(result, [order.index(label) for label in out])


def _fitted(
    x: Tensor, labels: Sequence[Any], sizes: dict[Any, Size], out: Sequence[Any]
) -> tuple[Tensor, list[Any]]:
    """Gives each axis the size of its label, but drops those that are plainly broadcast."""
    axes = [
        (label, size)
        for label, size in zip(labels, x.shape, strict=True)
        if size != 1 or sizes[label] == 1 or label not in out
    ]
    x = reshape(x, [size for _, size in axes])
    x = conform(x, [size if label in out else sizes[label] for label, size in axes])
    return broadcast_to(x, [sizes[label] for label, _ in axes]), [label for label, _ in axes]


def matmul(a: Tensor, b: Tensor) -> Tensor:
    """NumPy's `matmul`."""
    are_factors = min(a.rank, b.rank) > 0 and a.dtype == b.dtype
    require(int(are_factors), "two matrices or vectors of one type")
    batch = list(range(max(a.rank, b.rank) - 2))
    rows, columns = ["m"][: a.rank - 1], ["n"][: b.rank - 1]
    left = [*batch[len(batch) - max(a.rank - 2, 0) :], *rows, "k"]
    right = [*batch[len(batch) - max(b.rank - 2, 0) :], "k", *columns]
    return contract(a, left, b, right, [*batch, *rows, *columns])
