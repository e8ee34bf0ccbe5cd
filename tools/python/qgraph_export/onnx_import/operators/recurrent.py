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


@dataclass(frozen=True)
class _Inputs:
    """The inputs that the three operators share."""

    x: Tensor
    weights: Tensor
    recurrence: Tensor
    bias: Tensor | None = None
    lengths: Tensor | None = None
    initial: Tensor | None = None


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
        return one_of("direction", self.direction, ways)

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


def _projection(weights: Tensor, size: int, grid: Sequence[Tensor]) -> Projection:
    """With a scale and a zero point in `grid`, it quantizes its input and takes all gates."""

    def project(x: Tensor, direction: int, start: int, count: int) -> Tensor:
        if grid:
            return dynamic_matmul(x, *(_own(each, direction) for each in (weights, *grid)))
        rows = narrow(pick(weights, 0, direction), 0, start * size, count * size)
        return matmul(x, transpose(rows, [1, 0]))

    return project


def _run(
    layer: _Inputs,
    gates: int,
    cell: Cell,
    defaults: Sequence[str],
    settings: _Settings,
    further_states: Sequence[Tensor | None] = (),
    grids: Sequence[Tensor] = (),
) -> tuple[Tensor, ...]:
    """Calls `cell(direction, input, *state)` for each step. `defaults` names the activations.

    `grids` has the scale and zero point of each weight, which is then stored transposed.
    """
    x, bias, lengths, initial = layer.x, layer.bias, layer.lengths, [layer.initial, *further_states]
    size = int(layer.recurrence.shape[1 if grids else 2])
    projections = (
        _projection(layer.weights, size, grids[:2]),
        _projection(layer.recurrence, size, grids[2:]),
    )
    if settings.layout:
        x, initial = move_axis(x, 0, 1), [h if h is None else move_axis(h, 0, 1) for h in initial]
    time, batch, _ = x.shape
    ends = None if lengths is None else unsqueeze(conform(lengths, [batch]).to(INT64), 1)

    def run_direction(index: int, backwards: bool, functions: list[Function]) -> list[Tensor]:
        def project(side: int, values: Tensor, start: int, count: int) -> Tensor:
            y = projections[side](values, index, start, count)
            first = (side * gates + start) * size
            return y if bias is None else y + narrow(pick(bias, 0, index), 0, first, count * size)

        inputs = project(0, x, 0, gates)
        direction = _Direction(index, size, functions, partial(project, 1))

        def step(count: Size, state: Sequence[Tensor]) -> list[Tensor]:
            now = time - 1 - count if backwards else count
            new = cell(direction, pick(inputs, 0, now), *state)
            if ends is None:
                return [*new, new[0]]
            goes_on = ends > now
            return [*map(goes_on.choose, new, state), goes_on.choose(new[0], 0)]

        def first_state(given: Tensor | None) -> Tensor:
            if given is None:
                return full([batch, size], 0, x.dtype)
            return conform(pick(given, 0, index), [batch, size])

        *last, outputs = iterate(time, step, [first_state(each) for each in initial])
        if ends is not None:
            last = [(ends > 0).choose(each, 0) for each in last]
        return [flip(outputs, [0]) if backwards else outputs, *last]

    directions = range(len(settings.backwards))
    runs = map(run_direction, directions, settings.backwards, settings.functions(*defaults))
    outputs, *last = zip(*runs, strict=True)
    y, states = stack(outputs, 1), [stack(each, settings.layout) for each in last]
    return move_axis(y, 2, 0) if settings.layout else y, *states


@operator("RNN", widens=True)
def _rnn(layer: _Inputs, *, settings: _Settings) -> tuple[Tensor, ...]:
    def cell(own: _Direction, inputs: Tensor, h: Tensor) -> list[Tensor]:
        return [own.functions[0](settings.clipped(inputs + own.recur(h, 0, 1)))]

    return _run(layer, 1, cell, ["Tanh"], settings)


@operator("GRU", widens=True)
def _gru(
    layer: _Inputs, *, linear_before_reset: int = 0, settings: _Settings
) -> tuple[Tensor, ...]:
    def cell(own: _Direction, inputs: Tensor, h: Tensor) -> list[Tensor]:
        f, g = own.functions
        past = own.recur(h, 0, 3 if linear_before_reset else 2)
        update, reset = (
            f(settings.clipped(own.gate(inputs, i) + own.gate(past, i))) for i in (0, 1)
        )
        kept = reset * own.gate(past, 2) if linear_before_reset else own.recur(reset * h, 2, 1)
        return [(1 - update) * g(settings.clipped(own.gate(inputs, 2) + kept)) + update * h]

    return _run(layer, 3, cell, ["Sigmoid", "Tanh"], settings)


@operator("LSTM", f"{MICROSOFT}DynamicQuantizeLSTM", widens=True)
def _lstm(
    layer: _Inputs,
    initial_c: Tensor | None = None,
    peepholes: Tensor | None = None,
    *grids: Tensor,
    input_forget: int = 0,
    settings: _Settings,
) -> tuple[Tensor, ...]:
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

    return _run(layer, 4, cell, ["Sigmoid", "Tanh", "Tanh"], settings, [initial_c], grids)


def _own(x: Tensor, direction: int) -> Tensor:
    return Tensor.of(constant(x, "weights")[direction], x.dtype)
