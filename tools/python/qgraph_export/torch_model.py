"""The common part of all front ends that yield a `torch.nn.Module`."""

import copy
import io
import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext, redirect_stderr, suppress
from pathlib import Path
from typing import Any

import ml_dtypes  # noqa: F401  (gives NumPy the type "bfloat16")
import numpy as np
import torch
from torch._subclasses.fake_tensor import is_fake

from .agreement import measure, tolerance_for
from .assumptions import Assumptions, general_slices
from .blocks import drop_repeated_blocks
from .conditions import Condition, assert_at_entry
from .decompositions import DecomposingEarly, decompose
from .errors import UserError, debugging, explained
from .model import Array, Model, Tensors, result_names, storable
from .shapes import Input
from .torch_import import import_program, relative_path
from .torch_layers import ModuleLayers
from .torch_reference import (
    Arithmetic,
    InSinglePrecision,
    WithRoundingNoise,
    find_index_limits,
    find_random_results,
    run_program,
)
from .weights import fake_meta_weights, seed_weights

# How torch.export names an argument of `FlatModule` whose axis turned out to be fixed.
_FIXED_AXIS = re.compile(
    r"marked L\['tensors'\]\[(\d+)\]\.size\(\)\[(\d+)\] as dynamic .*?\((\d+)\)"
)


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
        self._index_limits: dict[int, int] = {}
        self._conditions: list[Condition] = []
        self.weight_paths: dict[str, str] = {}
        _gather_experts(module)

    def run(self, tensors: Tensors) -> Tensors:
        """Runs the module eagerly."""
        return results_to_numpy(self._call(tensors))

    def reference(self, tensors: Tensors) -> Tensors:
        """Runs in f32 where QGraph does, and rounds only the results."""
        with InSinglePrecision() if self._arithmetic.is_widened else nullcontext():
            results = self._call(tensors)
        return results_to_numpy(results)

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

    def further_examples(self) -> dict[str, Tensors]:
        """An example's indices are often just 0 and 1."""
        return {"indices over their tables": self.spread_example()} if self._index_limits else {}

    def spread_example(self) -> Tensors:
        """Spreads each input that indexes a table over its rows, up to the last."""
        tensors, generator = self.example(), np.random.default_rng(0)
        for position, rows in self._index_limits.items():
            name = self.inputs[position].name
            old = tensors[name]
            if old.dtype.kind in "iu" and old.size:
                last = min(rows - 1, np.iinfo(old.dtype).max)
                tensors[name] = np.array(generator.integers(0, last + 1, old.shape), old.dtype)
                tensors[name].flat[0] = last
        return tensors

    def layers(self) -> Model:
        """Returns the results of submodules and of functions."""
        return LayersOf(self, ModuleLayers(self.module, self.root))

    def state(self) -> dict[str, Any]:
        """Returns the parameters and persistent buffers by their paths from `root`."""
        state = self.module.state_dict(keep_vars=True)
        return {relative_path(name, self.root): each for name, each in state.items()}

    def count_weights(self) -> int:
        """Counts tied weights once."""
        return sum(each.numel() for each in set(self.state().values()))

    def write_weights(self, path: Path) -> bool:
        """The module keeps the values that it seeds."""
        from safetensors.torch import save_file

        was_seeded = seed_weights(self.module)
        state = self.state()
        weights = {name: state[each].detach() for name, each in self.weight_paths.items()}
        for name, weight in weights.items():
            # The format holds no view of a larger tensor.
            if not weight.is_contiguous() or weight.nbytes != weight.untyped_storage().nbytes():
                weights[name] = weight.clone(memory_format=torch.contiguous_format)
        save_file(weights, path)
        return was_seeded

    def one_block(self) -> Model | None:
        """Drops the repeated blocks of lists, if the module still runs without them."""
        block = copy.copy(self)
        block.module = drop_repeated_blocks(self.module)
        try:
            block.trace(weights_as_arguments=True)
        except UserError:
            return None
        return block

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
        elif self._has_values() and not flatten_results(self._call(self.example())):
            raise UserError("the model returns no tensors")
        arguments = self.tracing_arguments()
        traced = self._export(arguments)
        if Assumptions(traced[0]).has_fixed_size_of_one():
            doubled = [
                tensor.repeat([2 if axis in each.dynamic else 1 for axis in range(tensor.ndim)])
                for tensor, each in zip(arguments, self.inputs, strict=True)
            ]
            with suppress(UserError):
                larger = self._export(tuple(doubled))
                shapes = [each.shape for each in arguments]
                if all(c.holds(shapes) for c in Assumptions(larger[0]).conditions(lambda _: True)):
                    return larger
        return traced

    def to_mlir(self, *, weights_as_arguments: bool = False) -> Any:
        """Traces the module, lowers the trace, and asserts what the trace assumes of sizes."""
        with general_slices():
            program, results = self.trace(weights_as_arguments=weights_as_arguments)
        self._arithmetic = Arithmetic.of(program)
        self._random_results = find_random_results(program, results)
        self._index_limits = find_index_limits(program)
        assumptions = Assumptions(program)
        with explained("decompose the model's operators"), general_slices():
            traced, program = program, decompose(program)
        names = [each.name for each in self.inputs]
        self._conditions = assumptions.conditions(
            lambda axes: self._works_at_one(traced, program, axes)
        )
        assertions = self.own_assertions() + [
            (each, f"the model was traced for {each.describe(names)}") for each in self._conditions
        ]
        name_weights = self._name_weights if weights_as_arguments else None
        module = import_program(
            program,
            names,
            results,
            self.root,
            name_weights=name_weights,
            missing=self.missing_weights,
        )
        assert_at_entry(module, assertions)
        return module

    def own_assertions(self) -> list[tuple[Condition, str]]:
        """Returns conditions to check before those of the trace, each with its message."""
        return []

    def conditions(self) -> list[str]:
        """Returns those of the trace."""
        return [each.describe([e.name for e in self.inputs]) for each in self._conditions]

    def covers(self, tensors: Tensors) -> bool:
        """Evaluates the assertions."""
        shapes = [tensors[each.name].shape for each in self.inputs]
        own = [condition for condition, _ in self.own_assertions()]
        return all(condition.holds(shapes) for condition in own + self._conditions)

    def _has_values(self) -> bool:
        return not any(map(is_fake, self.module.parameters()))

    def _name_weights(self, paths: Sequence[str]) -> list[str]:
        names = self.checkpoint_names(paths)
        self.weight_paths = dict(zip(names, paths, strict=True))
        return names

    def _export(self, arguments: tuple[Any, ...]) -> tuple[Any, list[str | None]]:
        results: list[str | None] = []
        self.module.record_names = results.extend
        dynamic = tuple(dict.fromkeys(e.dynamic, torch.export.Dim.DYNAMIC) for e in self.inputs)
        # On failure, torch.export prints the whole graph that it had traced until then.
        quiet = nullcontext() if debugging() else redirect_stderr(io.StringIO())
        early = DecomposingEarly() if any(dynamic) else nullcontext()
        with explained("trace the model with torch.export"), torch.no_grad(), quiet, early:
            try:
                program = torch.export.export(
                    self.module, arguments, dynamic_shapes=(dynamic,) if any(dynamic) else None
                )
            except Exception as error:
                if fixed := [
                    f"axis {axis} of '{self.inputs[int(position)].name}' at {size}"
                    for position, axis, size in _FIXED_AXIS.findall(str(error))
                ]:
                    raise UserError(f"--dynamic: the model fixes {' and '.join(fixed)}") from error
                raise
        return program, results

    def _works_at_one(self, traced: Any, decomposed: Any, axes: Sequence[tuple[int, int]]) -> bool:
        """Whether the trace is the model where these axes have size 1, as far as a run can tell."""
        if self._random_results or not self._has_values():
            return True
        tensors = self.example()
        for position, axis in axes:
            name = self.inputs[position].name
            tensors[name] = tensors[name].take([0], axis)
        arguments = [to_torch(tensors[each.name]) for each in self.inputs]
        if not all(c.holds([e.shape for e in arguments]) for c, _ in self.own_assertions()):
            return True
        try:
            expected = list(self.run(tensors).values())
        except UserError:
            return True
        # The decomposition rounds otherwise, so only its shapes count, which `squeeze` changes.
        values, shapes = (run_program(each, arguments) for each in (traced, decomposed))
        return len(values) == len(shapes) == len(expected) and all(
            got.shape == other.shape == right.shape
            and measure(to_numpy(got), right).is_within(tolerance_for(self.precision()))
            for got, other, right in zip(values, shapes, expected, strict=True)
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
        """Gives the module's path and its function. What follows "#" only makes a name unique."""
        return name.rpartition("#")[0]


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
