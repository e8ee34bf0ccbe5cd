"""If, Loop and Scan."""

from collections.abc import Callable, Sequence
from typing import Any

from ...linalg.code import code, require
from ...linalg.control import Pattern, branch, joint_pattern, repeat, repeat_while
from ...linalg.elements import BOOL, INT64
from ...linalg.scalars import Scalar
from ...linalg.sizes import LARGEST_AXIS, RefusedError, Size, at_least, less, maximum, variable
from ...linalg.tensors import Tensor, empty
from ...linalg.views import (
    conform,
    flip,
    insert,
    move_axis,
    narrow,
    pick,
    replaced,
    reshape,
    stack,
    unsqueeze,
)
from ..registry import Node, fixed_axis, integer, operator

Body = Callable[..., list[Any]]
# Takes the iteration's number and the carried values. Returns the next ones, then the collected.
Step = Callable[[Size, Sequence[Any]], list[Any]]


@operator("If")
def _if(condition: Tensor, *, then_branch: Body, else_branch: Body) -> tuple[Any, ...]:
    return tuple(branch(integer(condition), then_branch, else_branch))


def _find_patterns(step: Step, carried: Sequence[Tensor]) -> tuple[list[Any], list[Any]]:
    """Converts the body to no effect, until it is clear which carried sizes vary.

    Returns the patterns of the results, and the results of an iteration.
    """
    outer = code().name_count
    patterns: list[Pattern] = [list(x.shape) for x in carried]
    while True:
        with code().region():
            pairs = zip(patterns, carried, strict=True)
            before = [Tensor.named(code().new_name(), p, x.dtype, "") for p, x in pairs]
            after = step(variable(code().new_name(), ""), before)
        found = [joint_pattern(a, b, outer) or [] for a, b in zip(before, after, strict=False)]
        if found == patterns:
            break
        patterns = found
    return [*patterns, *(joint_pattern(x, x, outer) for x in after[len(carried) :])], after


def _store(row: Tensor, rows: Tensor, index: Size) -> Tensor:
    return insert(unsqueeze(conform(row, rows.shape[1:]), 0), rows, [index, *[0] * row.rank])


def _with_room(rows: Tensor, row: Tensor, index: Size) -> Tensor:
    """Doubles a full buffer, so that a long loop takes linear time."""

    def grown() -> list[Tensor]:
        larger = empty([2 * index + 1, *row.shape], rows.dtype)
        return [insert(reshape(rows, [index, *row.shape]), larger, [0] * rows.rank)]

    return branch(less(index, rows.shape[0]), lambda: [rows], grown)[0]


def _unroll(limit: Size | None, goes_on: Size, step: Step, carried: Sequence[Any]) -> list[Any]:
    """A sequence cannot be carried at run time, so the number of trips must be known now."""
    # Exporters give a loop that only its condition ends the largest integer as its limit.
    count = LARGEST_AXIS if limit is None else min(int(limit), LARGEST_AXIS)
    rows = []
    for index in range(count):
        if goes_on == 0:
            break
        if goes_on != 1 and count == LARGEST_AXIS:
            raise RefusedError("needs a fixed number of trips in order to carry a sequence")
        require(goes_on, "to make every trip in order to carry a sequence")
        *results, condition = step(index, carried)
        carried, goes_on = results[: len(carried)], integer(condition)
        rows.append(results[len(carried) :])
    return [*carried, *(stack(column, 0) for column in zip(*rows, strict=True))]


def _write_loop(limit: Size | None, starts: Size, step: Step, initial: Sequence[Any]) -> list[Any]:
    """The loop's state is the carried values, and a buffer of rows for each collected one."""
    count = len(initial)
    (*patterns, _), (*results, goes_on) = _find_patterns(step, initial)
    carried_patterns, row_patterns = patterns[:count], patterns[count:]
    has_computed_rows = any(None in row for row in row_patterns)

    # Buffers get their final length if that is known before the loop. Otherwise they grow.
    length = None
    if limit is not None and goes_on.constant == 1 and not has_computed_rows:
        length = limit * starts
    buffer_patterns = [[length, *row] for row in row_patterns]
    buffers = [
        empty([0 if size is None else size for size in pattern], x.dtype)
        for pattern, x in zip(buffer_patterns, results[count:], strict=True)
    ]

    def trip(number: Scalar, _: Scalar, *state: Tensor) -> list[Any]:
        index = at_least(number.size(), 0)
        *results, goes_on = step(index, state[:count])
        stored = [
            _store(row, _with_room(rows, row, index) if length is None else rows, index)
            for row, rows in zip(results[count:], state[count:], strict=True)
        ]
        return [number + 1, goes_on.at(), *results[:count], *stored]

    made, _, *state = repeat_while(
        [Scalar.of(0), Scalar.of(starts, BOOL), *initial, *buffers],
        lambda number, flag, *_: flag if limit is None else flag & (number < limit),
        trip,
        [None, None, *carried_patterns, *buffer_patterns],
    )
    if has_computed_rows:
        require(less(0, made.size()), "one trip, which gives the shape of what it collects")
    filled = made.size() if length is None else length
    return [*state[:count], *(narrow(rows, 0, 0, filled) for rows in state[count:])]


@operator("Loop")
def _loop(
    trips: Tensor | None = None, condition: Tensor | None = None, *initial: Any, body: Body
) -> tuple[Any, ...]:
    """As in ONNX Runtime, the body's condition counts even if the node has none."""

    def step(index: Size, carried: Sequence[Any]) -> list[Any]:
        """The condition comes last."""
        with code().trip(index):
            goes_on, *results = body(Tensor.of(index, INT64), Tensor.of(True, BOOL), *carried)
        return [*results, reshape(goes_on, [])]

    limit = None if trips is None else maximum(integer(trips), 0)
    starts = 1 if condition is None else integer(condition)
    write = _write_loop if all(isinstance(each, Tensor) for each in initial) else _unroll
    return tuple(write(limit, starts, step, initial))


def iterate(length: Size, step: Step, initial: Sequence[Tensor]) -> list[Tensor]:
    """Returns the last carried values, whose shapes stay the same, and then the collected ones."""
    count = len(initial)
    with code().region():
        before = [x.renamed(code().new_name()) for x in initial]
        outer = code().name_count
        rows = step(variable(code().new_name(), ""), before)[count:]
    if any(None in (joint_pattern(x, x, outer) or []) for x in rows):
        raise RefusedError("collects a value whose shape is computed inside the loop")

    def trip(index: Size, *state: Tensor) -> list[Tensor]:
        results = step(index, state[:count])
        pairs = zip(results[count:], state[count:], strict=True)
        return [*results[:count], *(_store(row, buffer, index) for row, buffer in pairs)]

    return repeat(length, [*initial, *(empty([length, *x.shape], x.dtype) for x in rows)], trip)


@operator("Scan")
def _scan(
    *inputs: Tensor,
    body: Body,
    num_scan_inputs: int,
    scan_input_axes: Sequence[int] = (),
    scan_input_directions: Sequence[int] = (),
    scan_output_axes: Sequence[int] = (),
    scan_output_directions: Sequence[int] = (),
    node: Node,
) -> tuple[Tensor, ...]:
    require(int(node.opset > 8), "operator set 9 or later")
    count = len(inputs) - num_scan_inputs

    def arranged(tensors: Sequence[Tensor], axes: Sequence[int], directions: Sequence[int]) -> Any:
        zeros = [0] * len(tensors)
        for x, axis, back in zip(tensors, axes or zeros, directions or zeros, strict=True):
            yield x, fixed_axis(axis, x.rank), back

    scanned = list(arranged(inputs[count:], scan_input_axes, scan_input_directions))
    length = scanned[0][0].shape[scanned[0][1]]
    for x, axis, _ in scanned:
        conform(x, replaced(x.shape, axis, length))

    def step(index: Size, carried: Sequence[Any]) -> list[Any]:
        rows = (pick(x, axis, length - 1 - index if back else index) for x, axis, back in scanned)
        with code().trip(index):
            return body(*carried, *rows)

    results = iterate(length, step, inputs[:count])
    collected = arranged(results[count:], scan_output_axes, scan_output_directions)
    moved = (move_axis(flip(x, [0]) if back else x, 0, axis) for x, axis, back in collected)
    return *results[:count], *moved
