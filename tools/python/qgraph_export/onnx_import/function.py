"""Writes a model's main graph as a function."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..linalg.code import require, writing
from ..linalg.module import Signature
from ..linalg.sizes import RefusedError, Size, equal, variables
from ..linalg.solving import solve
from ..linalg.tensors import Shape, Tensor, retyped
from ..shapes import Input
from .graph import MISSING, Scope, convert
from .registry import element_type

Sizes = list[tuple[int, ...]]


@dataclass(frozen=True)
class Function:
    """A module, the shapes of its arguments, and what every run asserts."""

    module: Any
    shapes: Sequence[Shape]
    conditions: Sequence[Size]

    def grown(self, size: int) -> Sizes:
        """Returns the arguments' shapes with dynamic axes of this size, but for a batch of 1."""
        return self._shapes_for(dict.fromkeys(self._inner_axes(), size))

    def fitted(self, given: Sizes) -> Sizes | None:
        """Returns shapes near the given ones that the assertions accept, if it finds any."""
        start: dict[str, int] = {}
        for shape, sizes in zip(self.shapes, given, strict=True):
            for axis, size in zip(shape, sizes, strict=True):
                start |= {name: max(size, start.get(name, 0)) for name in variables(axis)}
        values = solve(self.conditions, start, self._inner_axes())
        return None if values is None else self._shapes_for(values)

    def restricts_values(self) -> bool:
        """Whether an assertion depends on elements of the inputs, and not only on their sizes."""
        axes = (axis for shape in self.shapes for axis in shape)
        return bool(variables(*self.conditions) - variables(*axes))

    def _inner_axes(self) -> set[str]:
        """The variables of the dynamic axes that are no batch."""
        batches = {shape[0] for shape in self.shapes if len(shape) > 1}
        return variables(*({axis for shape in self.shapes for axis in shape} - batches))

    def _shapes_for(self, values: dict[str, int]) -> Sizes:
        def size(axis: Size) -> int:
            return axis if isinstance(axis, int) else values.get(variables(axis).pop(), 1)

        return [tuple(map(size, shape)) for shape in self.shapes]


def import_model(model: Any, folder: Path, inputs: Sequence[Input]) -> Function:
    """Converts a model whose graph declares these inputs."""
    scope, signature = Scope.of(model, folder), Signature()
    with writing() as written:
        named_sizes: dict[str, Size] = {}
        arguments: list[Any] = []
        for declared, each in zip(model.graph.input, inputs, strict=True):
            pattern = [None if axis in each.dynamic else n for axis, n in enumerate(each.sizes)]
            try:
                dtype = element_type(declared.type.tensor_type.elem_type)
                argument = signature.add_argument(each.name, pattern, dtype)
                arguments.append(_share_sizes(argument, axis_names(declared), named_sizes))
            except RefusedError as error:
                scope.refusals.add("an input", str(error), each.name)
                arguments.append(MISSING)
        names = [value.name for value in model.graph.output]
        module = signature.finish(list(zip(names, convert(model, scope, arguments), strict=True)))
        return Function(module, [x.shape for x in arguments], written.conditions)


def axis_names(value: Any) -> dict[int, str]:
    """Returns the names of an input's axes, but for one that two of its axes have.

    That is a placeholder such as "dynamic", rather than a claim that an image is square.
    """
    names = [axis.dim_param for axis in value.type.tensor_type.shape.dim]
    return {i: name for i, name in enumerate(names) if names.count(name) == 1 and name.strip("?")}


def _share_sizes(argument: Tensor, names: dict[int, str], known: dict[str, Size]) -> Tensor:
    """In ONNX, axes of one name have one size."""
    shape = list(argument.shape)
    for axis, size in enumerate(argument.shape):
        if axis in names and not isinstance(size, int):
            shape[axis] = known.setdefault(names[axis], size)
            need = f"{size} to equal {shape[axis]}, as both are '{names[axis]}'"
            require(equal(size, shape[axis]), need)
    return retyped(argument, shape)
