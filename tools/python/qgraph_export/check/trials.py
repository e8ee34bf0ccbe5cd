"""The inputs on which an export is checked."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from ..errors import UserError
from ..model import Array, Model, Tensors, is_float

# Small enough that a norm's epsilon counts.
_SMALL = 1e-4
# An axis up to this size is cheap to grow further.
_SHORT_AXIS = 64
# Large tensors, such as a long cache, get fewer trials.
_MOST_BYTES = 2**29
_FEWEST_TRIALS = 4

# An input's name and one of its axes.
Axis = tuple[str, int]


@dataclass(frozen=True)
class Trial:
    """One input, and the source's results for it."""

    description: str
    inputs: Tensors
    expected: Tensors

    @property
    def bytes(self) -> int:
        """The size of its tensors."""
        return sum(each.nbytes for each in (*self.inputs.values(), *self.expected.values()))

    @property
    def is_degenerate(self) -> bool:
        """Whether the source's NaN only means that it has no result, as for 0 / 0 on zeros."""
        return not any(tensor.any() for tensor in self.inputs.values())


def make_trials(model: Model) -> list[Trial]:
    """Returns the example first. Other inputs are left out if the source refuses them."""
    example = {name: _without_nan(tensor) for name, tensor in model.example().items()}
    if not model.covers(example):
        # A trace takes a dynamic size of 1 for 2, and may then cover no less.
        units = [
            (e.name, i) for e in model.inputs for i in e.dynamic if example[e.name].shape[i] == 1
        ]
        example = {name: _resize(name, x, dict.fromkeys(units, 2)) for name, x in example.items()}
    trials = [Trial("the example", example, model.reference(example))]
    for description, inputs in _other_inputs(model, example):
        if len(trials) >= _FEWEST_TRIALS and sum(t.bytes for t in trials) > _MOST_BYTES:
            break
        if not model.covers(inputs) or any(_are_equal(inputs, old.inputs) for old in trials):
            continue
        try:
            trials.append(Trial(description, inputs, model.reference(inputs)))
        except UserError:
            continue
    return trials


def _other_inputs(model: Model, example: Tensors) -> Iterator[tuple[str, Tensors]]:
    yield from model.further_examples().items()
    yield "small values", {name: _shrink(tensor) for name, tensor in example.items()}
    yield "zeros", {name: np.zeros_like(tensor) for name, tensor in example.items()}
    yield "bytes up to 255", {name: _spread(tensor) for name, tensor in example.items()}
    for sizes in _other_sizes(model, example):
        inputs = {name: _resize(name, tensor, sizes) for name, tensor in example.items()}
        changed = [name for name in inputs if inputs[name].shape != example[name].shape]
        yield ", ".join(f"{n} of {'x'.join(map(str, inputs[n].shape))}" for n in changed), inputs


def _other_sizes(model: Model, example: Tensors) -> Iterator[dict[Axis, int]]:
    """Axes of one number and size may have to agree, so they change together."""
    groups: dict[tuple[int, int], list[Axis]] = {}
    for each in model.inputs:
        for axis in sorted(each.dynamic):
            size = example[each.name].shape[axis]
            groups.setdefault((axis, size), []).append((each.name, axis))
    for (_, size), axes in groups.items():
        third = 2 * size + 3 if size <= _SHORT_AXIS else size * 5 // 8
        for other in (1, size + 1, third):
            yield dict.fromkeys(axes, other)
    # Doubling all at once keeps what is equal or divisible so. Long axes are halved instead.
    if groups:
        is_short = max(size for _, size in groups) <= _SHORT_AXIS
        yield {
            axis: 2 * size if is_short else max(size // 2, 1)
            for (_, size), axes in groups.items()
            for axis in axes
        }


def _without_nan(tensor: Array) -> Array:
    """quant-run takes no NaN."""
    if is_float(tensor.dtype.name) and np.isnan(tensor).any():
        return np.where(np.isnan(tensor), np.zeros_like(tensor), tensor)
    return tensor


def _spread(tensor: Array) -> Array:
    """Below 128, as in an example of zeros and ones, a byte that lost its type does not show."""
    if tensor.dtype != np.uint8 or (tensor >= 128).any():
        return tensor
    return np.asarray(np.random.default_rng(0).integers(0, 256, tensor.shape), np.uint8)


def _shrink(tensor: Array) -> Array:
    return np.asarray(tensor * _SMALL, tensor.dtype) if is_float(tensor.dtype.name) else tensor


def _resize(name: str, tensor: Array, sizes: Mapping[Axis, int]) -> Array:
    """Cuts the example, or continues it with random slices of itself, which are valid values."""
    generator = np.random.default_rng(0)
    for axis, old in enumerate(tensor.shape):
        new = sizes.get((name, axis), old)
        if new != old and old:
            further = generator.integers(0, old, max(new - old, 0))
            tensor = tensor.take(np.concatenate([np.arange(min(old, new)), further]), axis)
            if is_float(tensor.dtype.name) and new > old:
                # Equal slices would hide an op that mixes them up.
                added = np.moveaxis(tensor, axis, 0)[old:]
                added *= generator.uniform(0.5, 1, added.shape).astype(tensor.dtype)
    return tensor


def _are_equal(left: Tensors, right: Tensors) -> bool:
    return all(np.array_equal(left[name], right[name]) for name in left)
