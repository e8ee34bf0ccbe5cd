"""RNN, GRU and LSTM. The inputs of all steps go through their weights at once, before the loop."""

import inspect
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

from ...linalg.code import require
from ...linalg.elements import INT64
from ...linalg.reductions import matmul
from ...linalg.sizes import Size
from ...linalg.tensors import Tensor, full
from ...linalg.views import conform, flip, move_axis, narrow, pick, stack, transpose, unsqueeze
from ..registry import MICROSOFT, constant, one_of, operator
from .activations import NAMED
from .control_flow import iterate
from .integer_products import dynamic_matmul

Function = Callable[[Tensor], Tensor]
# Multiplies values by a stretch of the gates of one direction, given by its start and count.
Projection = Callable[[Tensor, int, int, int], Tensor]


@dataclass(frozen=True, kw_only=True)
class _Settings:
    """The attributes that the three operators share."""

    direction: str = "forward"
    layout: int = 0
    hidden_size: int | None = None
    clip: float | None = None
    activations: Sequence[str] = ()
    activation_alpha: Sequence[float] = ()
    activation_beta: Sequence[float] = ()

    @property
    def backwards(self) -> list[bool]:
        """Whether each direction starts at the end."""
        ways = {"forward": [False], "reverse": [True], "bidirectional": [False, True]}
        return list(one_of("direction", self.direction, ways))

    def functions(self, *defaults: str) -> Iterator[list[Function]]:
        """Yields the activations of each direction."""
        names = list(self.activations or defaults * 2)
        require(int(len(names) >= len(defaults) * len(self.backwards)), "more activations")
        numbers = {"alpha": list(self.activation_alpha), "beta": list(self.activation_beta)}
        found = []
        for name in names:
            function = one_of("activation", name.lower(), NAMED)
            taken = inspect.signature(function).parameters
            given = {key: left.pop(0) for key, left in numbers.items() if key in taken and left}
            found.append(partial(function, **given))
        for first in range(0, len(found), len(defaults)):
            yield list(found[first : first + len(defaults)])

    def clipped(self, x: Tensor) -> Tensor:
        """Limits the input of an activation."""
        return x if self.clip is None else x.clamp(-self.clip, self.clip)


@dataclass(frozen=True)
class _Direction:
    """What a cell needs to make one step in one direction."""

    index: int
    size: int
    functions: list[Function]
    # The same as a `Projection`, of the state and with its bias.
    recur: Callable[[Tensor, int, int], Tensor]

    def gate(self, x: Tensor, number: int) -> Tensor:
        """Takes one gate out of all."""
        return narrow(x, -1, number * self.size, self.size)


Cell = Callable[..., list[Tensor]]


def _float_projection(weights: Tensor, size: int) -> Projection:
    def project(x: Tensor, direction: int, start: int, count: int) -> Tensor:
        rows = narrow(pick(weights, 0, direction), 0, start * size, count * size)
        return matmul(x, transpose(rows, [1, 0]))

    return project


def _run(
    x: Tensor,
    projections: Sequence[Projection],
    bias: Tensor | None,
    lengths: Tensor | None,
    initial: Sequence[Tensor | None],
    shape: tuple[int, int],
    cell: Cell,
    defaults: Sequence[str],
    settings: _Settings,
) -> tuple[Tensor, ...]:
    """`shape` has the number of gates and their size. `cell(direction, input, *state)` steps."""
    gates, size = shape
    if settings.layout:
        x, initial = move_axis(x, 0, 1), [h if h is None else move_axis(h, 0, 1) for h in initial]
    time, batch, _ = x.shape
    ends = None if lengths is None else unsqueeze(conform(lengths, [batch]).to(INT64), 1)

    def run_direction(index: int, backwards: bool, functions: list[Function]) -> list[Tensor]:
        def project(side: int, values: Tensor, start: int, count: int) -> Tensor:
            y = projections[side](values, index, start, count)
            first = (side * gates + start) * size
            return y if bias is None else y + narrow(pick(bias, 0, index), 0, first, count * size)

        inputs, direction = (
            project(0, x, 0, gates),
            _Direction(index, size, functions, partial(project, 1)),
        )

        def step(count: Size, state: Sequence[Tensor]) -> list[Tensor]:
            now = time - 1 - count if backwards else count
            new = cell(direction, pick(inputs, 0, now), *state)
            if ends is None:
                return [*new, new[0]]
            goes_on = ends > now
            return [*map(goes_on.choose, new, state), goes_on.choose(new[0], 0)]

        first = [
            full([batch, size], 0, x.dtype)
            if h is None
            else conform(pick(h, 0, index), [batch, size])
            for h in initial
        ]
        *last, outputs = iterate(time, step, first)
        if ends is not None:
            last = [(ends > 0).choose(each, 0) for each in last]
        return [flip(outputs, [0]) if backwards else outputs, *last]

    directions = range(len(settings.backwards))
    runs = map(run_direction, directions, settings.backwards, settings.functions(*defaults))
    outputs, *last = zip(*runs, strict=True)
    y, states = stack(outputs, 1), [stack(each, settings.layout) for each in last]
    return move_axis(y, 2, 0) if settings.layout else y, *states


@operator("RNN", widens=True)
def _rnn(
    x: Tensor,
    weights: Tensor,
    recurrence: Tensor,
    bias: Tensor | None = None,
    lengths: Tensor | None = None,
    initial: Tensor | None = None,
    *,
    settings: _Settings,
) -> tuple[Tensor, ...]:
    size = int(recurrence.shape[2])

    def cell(own: _Direction, inputs: Tensor, h: Tensor) -> list[Tensor]:
        return [own.functions[0](settings.clipped(inputs + own.recur(h, 0, 1)))]

    projections = [_float_projection(each, size) for each in (weights, recurrence)]
    return _run(x, projections, bias, lengths, [initial], (1, size), cell, ["Tanh"], settings)


@operator("GRU", widens=True)
def _gru(
    x: Tensor,
    weights: Tensor,
    recurrence: Tensor,
    bias: Tensor | None = None,
    lengths: Tensor | None = None,
    initial: Tensor | None = None,
    *,
    linear_before_reset: int = 0,
    settings: _Settings,
) -> tuple[Tensor, ...]:
    size = int(recurrence.shape[2])

    def cell(own: _Direction, inputs: Tensor, h: Tensor) -> list[Tensor]:
        f, g = own.functions
        past = own.recur(h, 0, 3 if linear_before_reset else 2)
        update, reset = (
            f(settings.clipped(own.gate(inputs, i) + own.gate(past, i))) for i in (0, 1)
        )
        kept = reset * own.gate(past, 2) if linear_before_reset else own.recur(reset * h, 2, 1)
        return [(1 - update) * g(settings.clipped(own.gate(inputs, 2) + kept)) + update * h]

    projections = [_float_projection(each, size) for each in (weights, recurrence)]
    return _run(
        x, projections, bias, lengths, [initial], (3, size), cell, ["Sigmoid", "Tanh"], settings
    )


@operator("LSTM", f"{MICROSOFT}DynamicQuantizeLSTM", widens=True)
def _lstm(
    x: Tensor,
    weights: Tensor,
    recurrence: Tensor,
    bias: Tensor | None = None,
    lengths: Tensor | None = None,
    initial_h: Tensor | None = None,
    initial_c: Tensor | None = None,
    peepholes: Tensor | None = None,
    *grids: Tensor,
    input_forget: int = 0,
    settings: _Settings,
) -> tuple[Tensor, ...]:
    """`grids` has the scale and zero point of each weight, which is then stored transposed."""
    size = int(recurrence.shape[1 if grids else 2])

    def cell(own: _Direction, inputs: Tensor, h: Tensor, c: Tensor) -> list[Tensor]:
        f, g, last = own.functions
        sums = inputs + own.recur(h, 0, 4)

        def gate(number: int, c: Tensor) -> Tensor:
            y = own.gate(sums, number)
            if peepholes is not None:
                y += own.gate(pick(peepholes, 0, own.index), number) * c
            return f(settings.clipped(y))

        admits = gate(0, c)
        keeps = 1 - admits if input_forget else gate(2, c)
        c = keeps * c + admits * g(settings.clipped(own.gate(sums, 3)))
        return [gate(1, c) * last(c), c]

    def quantized(*stored: Tensor) -> Projection:
        return lambda values, index, *_: dynamic_matmul(values, *(_own(x, index) for x in stored))

    projections = [_float_projection(each, size) for each in (weights, recurrence)]
    if grids:
        projections = [quantized(weights, *grids[:2]), quantized(recurrence, *grids[2:])]
    states, defaults = [initial_h, initial_c], ["Sigmoid", "Tanh", "Tanh"]
    return _run(x, projections, bias, lengths, states, (4, size), cell, defaults, settings)


def _own(x: Tensor, direction: int) -> Tensor:
    return Tensor.of(constant(x, "weights")[direction], x.dtype)
