"""Writes a model's main graph as a function."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ..linalg.code import require, writing
from ..linalg.module import Signature
from ..linalg.sizes import RefusedError, Size, equal
from ..linalg.tensors import Tensor, retyped
from ..shapes import Input
from .graph import MISSING, Scope, convert
from .registry import element_type


def import_model(model: Any, folder: Path, inputs: Sequence[Input]) -> Any:
    """Returns the module of a model whose graph declares these inputs."""
    scope, signature = Scope.of(model, folder), Signature()
    with writing():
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
        return signature.finish(list(zip(names, convert(model, scope, arguments), strict=True)))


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
