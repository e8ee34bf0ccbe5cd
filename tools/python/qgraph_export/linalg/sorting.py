"""Choosing and ordering positions by the data at them."""

from collections.abc import Callable
from typing import Any

from .control import repeat, repeat_while
from .elements import INT64, is_float
from .reductions import reduce
from .scalars import Scalar
from .sizes import Size, at_least, maximum, product
from .tensors import Tensor, empty, generate
from .views import narrow, reshape

# Whether, in a row, the item at one position comes strictly before that at another.
Order = Callable[[Size, Size, Size], Scalar]


def is_below(a: Scalar, b: Scalar) -> Scalar:
    """Orders numbers, with NaN above all others."""
    return (a < b) | (b.is_nan() & ~a.is_nan()) if is_float(a.dtype) else a < b


def first_positions(rows: Size, length: Size, count: Size, precedes: Order) -> Tensor:
    """Returns the positions of the first `count` items of each row. Ties keep their order.

    It plays a tournament, in O(length + count * log(length)) steps. Node `p` holds the winner of
    nodes `2p` and `2p + 1`, the leaves start at `length`, and -1 is an item that has left.
    """

    def play(row: Size, tree: Tensor, node: Size) -> Tensor:
        a, b = tree.at(2 * node), tree.at(2 * node + 1)
        early, late = a.apply("minimum", b), a.apply("maximum", b)
        overtakes = precedes(row, maximum(late.size(), 0), maximum(early.size(), 0))
        return tree.updated(((early < 0) | overtakes).choose(late, early), node)

    def one_row(row: Size, result: Tensor) -> list[Any]:
        def take(place: Size, tree: Tensor, result: Tensor) -> list[Any]:
            winner = tree.at(1)
            leaf = winner + length
            _, tree = repeat_while(
                [leaf / 2, tree.updated(-1, leaf.size())],
                lambda node, _: node > 0,
                lambda node, tree: [node / 2, play(row, tree, node.size())],
            )
            return [tree, result.updated(winner, row, place)]

        tree = generate([2 * length], lambda at: Scalar.of(at[0] - length))
        matches = maximum(length - 1, 0)
        state = repeat(matches, [tree], lambda i, tree: [play(row, tree, length - 1 - i)])
        return repeat(count, [*state, result], take)[1:]

    return repeat(rows, [empty([rows, count], INT64)], one_row)[0]


def sorted_positions(x: Tensor, count: Size, descending: bool) -> Tensor:
    """Returns the positions of the first `count` elements, in order, along the last axis."""
    *outer, length = x.shape
    rows = reshape(x, [product(outer), length])

    def precedes(row: Size, i: Size, j: Size) -> Scalar:
        a, b = rows.at(row, i), rows.at(row, j)
        return is_below(b, a) if descending else is_below(a, b)

    return reshape(first_positions(product(outer), length, count, precedes), [*outer, count])


def true_positions(mask: Tensor) -> Tensor:
    """Returns the positions at which a vector is true, in order."""
    if mask.constant is not None:
        return Tensor.of(mask.constant.nonzero()[0], INT64)
    count = at_least(reduce(mask.to(INT64), "add", [0]).sizes()[0], 0)

    def step(index: Size, found: Scalar, result: Tensor) -> list[Any]:
        # The next true position overwrites a false one.
        return [found + mask.at(index).to(INT64), result.updated(index, found.size())]

    state: list[Any] = [Scalar.of(0), empty([count + 1], INT64)]
    return narrow(repeat(mask.count, state, step)[1], 0, 0, count)
