"""The common part of all front ends that yield a `torch.nn.Module`."""

import io
from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext, redirect_stderr
from typing import Any

import ml_dtypes  # noqa: F401  (gives NumPy the type "bfloat16")
import numpy as np
import torch

from .errors import UserError, debugging, explained
from .model import Array, Model, Tensors, result_names, storable
from .shapes import Input
from .torch_import import import_program
from .torch_layers import ModuleLayers, describe_layer
from .torch_reference import (
    Arithmetic,
    InSinglePrecision,
    WithRoundingNoise,
    find_random_results,
)
from .weights import fake_meta_weights


def to_torch(array: Array) -> Any:
    """Copies an array, which may hold bfloat16."""
    return torch.tensor(storable(array)).to(getattr(torch, array.dtype.name))


def to_numpy(tensor: Any) -> Array:
    """Returns a tensor's values, with bfloat16 widened to float32."""
    return np.asarray((tensor.float() if tensor.dtype == torch.bfloat16 else tensor).detach())


def flatten_results(value: Any, name: str | None = None) -> list[tuple[str | None, Any]]:
    """Lists the tensors in a nested result. Dictionary keys and tuple fields name them."""
    if isinstance(value, torch.Tensor):
        return [(name, value)]
    if value is None:
        return []
    if hasattr(value, "_asdict"):
        value = value._asdict()
    items: list[tuple[str | None, Any]]
    if isinstance(value, Mapping):
        items = [(f"{name}.{key}" if name else str(key), item) for key, item in value.items()]
    elif isinstance(value, list | tuple):
        items = [(name and f"{name}.{index}", item) for index, item in enumerate(value)]
    else:
        raise UserError(f"the model returns a value of type {type(value).__name__}, not tensors")
    return [leaf for key, item in items for leaf in flatten_results(item, key)]


def describe_tensor(name: str, tensor: Any) -> Input:
    """Describes an input from an example of it, whose sizes may be symbolic."""
    if not isinstance(tensor, torch.Tensor):
        raise UserError(f"input '{name}' has type {type(tensor).__name__}; only tensors can be")
    dynamic = frozenset(axis for axis, n in enumerate(tensor.shape) if not isinstance(n, int))
    shape = tuple(n if isinstance(n, int) else int(n.node.hint or 2) for n in tensor.shape)
    return Input(name, shape, str(tensor.dtype).removeprefix("torch."), dynamic)


def results_to_numpy(value: Any) -> Tensors:
    """Converts a nested result to the arrays, and names, that quant-run writes."""
    leaves = flatten_results(value)
    names = result_names([name for name, _ in leaves])
    return {name: to_numpy(leaf) for name, (_, leaf) in zip(names, leaves, strict=True)}


class FlatModule(torch.nn.Module):
    """Gives any module positional tensor arguments and a flat tuple of results."""

    def __init__(self, inner: Any, keywords: Sequence[str] | None) -> None:
        super().__init__()
        self.inner = inner
        self.keywords = keywords
        # A callback, since `torch.export` undoes what `forward` stores in the module.
        self.record_names: Callable[[list[str | None]], None] = lambda _: None

    def call(self, *tensors: Any) -> Any:
        """Returns the inner module's own, possibly nested, result."""
        if self.keywords is None:
            return self.inner(*tensors)
        return self.inner(**dict(zip(self.keywords, tensors, strict=True)))

    def forward(self, *tensors: Any) -> tuple[Any, ...]:
        """Returns the tensors in the inner module's result."""
        results = flatten_results(self.call(*tensors))
        self.record_names([name for name, _ in results])
        return tuple(tensor for _, tensor in results)


class TorchModel(Model):
    """A module in evaluation mode, called by position or by the names of its inputs."""

    # The module that layers and weights are named relative to.
    root = "inner"
    framework = "PyTorch"

    def __init__(self, module: Any, inputs: Sequence[Input], *, by_keyword: bool = False) -> None:
        super().__init__(inputs)
        keywords = [each.name for each in inputs] if by_keyword else None
        self.module = FlatModule(module, keywords).eval()
        # The weights that its checkpoint lacks, by their paths from `root`.
        self.missing_weights: set[str] = set()
        # These are known once it is traced.
        self._arithmetic = Arithmetic()
        self._random_results: dict[str, str] = {}
        _gather_experts(module)

    def run(self, tensors: Tensors) -> Tensors:
        """Runs the module eagerly."""
        return results_to_numpy(self._call(tensors))

    def reference(self, tensors: Tensors) -> Tensors:
        """Runs in f32 where QGraph does, and rounds only the results."""
        if not self._arithmetic.is_widened:
            return self.run(tensors)
        with InSinglePrecision():
            wide = self._call(tensors)
        return results_to_numpy(wide)

    def precision(self) -> float:
        """Follows from the narrowest type in the trace."""
        return self._arithmetic.precision

    def disturbed(self, tensors: Tensors, generator: np.random.Generator) -> Tensors:
        """Adds noise within the model, whose inputs may be exact."""
        with WithRoundingNoise(self.precision(), int(generator.integers(2**31))):
            return self.reference(tensors)

    def random_results(self) -> dict[str, str]:
        """Follows the trace from each random operator."""
        return self._random_results

    def layers(self) -> Model:
        """Returns the results of submodules and of functions."""
        return LayersOf(self, ModuleLayers(self.module, self.root))

    def checkpoint_names(self, names: Sequence[str]) -> list[str]:
        """Returns what a checkpoint calls these entries of the state dict."""
        return list(names)

    def tracing_arguments(self) -> tuple[Any, ...]:
        """Returns the tensors to trace with."""
        example = self.example()
        return tuple(to_torch(_widen(example[each.name], each)) for each in self.inputs)

    def trace(self, *, weights_as_arguments: bool) -> tuple[Any, list[str | None]]:
        """Returns the program from `torch.export`, and the names of its results."""
        if any(parameter.is_meta for parameter in self.module.parameters()):
            if not weights_as_arguments:
                raise UserError("the model's weights have no values: give --weights-as-arguments")
            fake_meta_weights(self.module.inner)
        elif not flatten_results(self._call(self.example())):
            raise UserError("the model returns no tensors")
        arguments = self.tracing_arguments()
        results: list[str | None] = []
        self.module.record_names = results.extend
        dynamic = tuple(dict.fromkeys(e.dynamic, torch.export.Dim.DYNAMIC) for e in self.inputs)
        # On failure, torch.export prints the whole graph that it had traced until then.
        quiet = nullcontext() if debugging() else redirect_stderr(io.StringIO())
        with explained("trace the model with torch.export"), torch.no_grad(), quiet:
            program = torch.export.export(
                self.module, arguments, dynamic_shapes=(dynamic,) if any(dynamic) else None
            )
        return program, results

    def to_mlir(self, *, weights_as_arguments: bool = False) -> Any:
        """Traces the module and lowers the trace."""
        program, results = self.trace(weights_as_arguments=weights_as_arguments)
        self._arithmetic = Arithmetic.of(program)
        self._random_results = find_random_results(program, results)
        names = [each.name for each in self.inputs]
        name_weights = self.checkpoint_names if weights_as_arguments else None
        return import_program(
            program,
            names,
            results,
            self.root,
            name_weights=name_weights,
            missing=self.missing_weights,
        )

    def _call(self, tensors: Tensors) -> Any:
        with explained(f"run the model on {', '.join(map(str, self.inputs))}"), torch.no_grad():
            return self.module.call(*(to_torch(tensors[each.name]) for each in self.inputs))


class LayersOf(TorchModel):
    """`recorder` takes the inputs of `whole`, and returns the values of its layers."""

    def __init__(self, whole: TorchModel, recorder: Any) -> None:
        super().__init__(recorder, whole.inputs)
        self._whole = whole

    def example(self) -> Tensors:
        """Returns the whole model's."""
        return self._whole.example()

    def tracing_arguments(self) -> tuple[Any, ...]:
        """Returns the whole model's."""
        return self._whole.tracing_arguments()

    def describe_result(self, name: str) -> str:
        """Gives the module's path and the function that it calls."""
        return describe_layer(name)


def _gather_experts(module: Any) -> None:
    """Has Transformers' experts gather their weights, the one way whose shapes are not data."""
    for each in module.modules():
        config = getattr(each, "config", None)
        if hasattr(each, "has_gate") and config and hasattr(config, "_experts_implementation"):
            config._experts_implementation = "batched_mm"


def _widen(example: Array, description: Input) -> Array:
    """Doubles dynamic axes of size 1, which `torch.export` would take for constants."""
    repeats = [2 if i in description.dynamic and n == 1 else 1 for i, n in enumerate(example.shape)]
    return np.tile(example, repeats)
