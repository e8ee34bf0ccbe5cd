"""A model in an ONNX file."""

import copy
import functools
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import onnx

from ..errors import UserError, explained
from ..linalg.elements import storage
from ..model import Model, Tensors, is_float, random_tensors, with_noise
from ..onnx_import.function import Function, Sizes, axis_names, import_model
from ..onnx_import.structure import node_name, operator_name, replace_all
from ..shapes import Input, InputOptions
from .onnx_reference import Evaluator, Reference, Runtime, declared_dtype
from .onnx_rounding import find_grids, find_random_values, precision_of
from .onnx_upgrade import upgrade

# For a model that refuses small inputs by conditions that the export cannot solve.
_LARGER_SIZES = (32, 224)
_ODD_SIZE = 37


def load_onnx(path: Path, options: InputOptions) -> "OnnxModel":
    """Reads a file. Weights in other files are read when they are needed."""
    with explained(f"read '{path}' as ONNX"):
        model = onnx.load(path, format="protobuf", load_external_data=False)
        if not model.graph.output:
            raise UserError(f"'{path}' holds no ONNX graph")
        return OnnxModel(model, _resolve_data_files(model, path), options)


@dataclass(frozen=True)
class _Search:
    """The reference and an example that it runs, or else why there is none."""

    reference: Reference
    example: Tensors | None = None
    refusal: str = ""
    has_loaded: bool = True


class OnnxModel(Model):
    """An ONNX graph. An axis that is symbolic in the file stays so unless `--shape` fixes it."""

    def __init__(self, model: Any, folder: Path, options: InputOptions) -> None:
        self._model, self._folder = upgrade(model), folder
        graph = self._model.graph
        # A result is known by its name, so one that is listed twice is one.
        replace_all(graph.output, {value.name: value for value in graph.output}.values())
        declared = [_describe(value) for value in graph.input]
        super().__init__(options.apply(declared))
        self.sources = sorted({folder / entry.value for entry in _data_locations(model)})
        if self.inputs != declared:
            _set_input_shapes(graph, self.inputs)
        self._precision, self._grids = precision_of(self._model), find_grids(self._model)
        self._kinds: list[type[Reference]] = [Runtime, Evaluator]
        self._disturbed: dict[int, Reference] = {}

    @property
    def framework(self) -> str:  # type: ignore[override]
        return self._search.reference.name

    @functools.cached_property
    def _function(self) -> Function:
        with explained("import the model into MLIR"):
            return import_model(self._model, self._folder, self.inputs)

    def to_mlir(self, *, weights_as_arguments: bool = False) -> Any:
        """Imports the graph, with node names as locations."""
        if weights_as_arguments:
            raise UserError("--weights-as-arguments needs a PyTorch model, not an ONNX file")
        return self._function.module

    def run(self, tensors: Tensors) -> Tensors:
        """Runs the graph in ONNX Runtime, or else in ONNX's reference evaluator."""
        return self._search.reference.run(tensors)

    def example(self) -> Tensors:
        """Returns the first of a few inputs that the model takes."""
        return self._search.example or next(self._candidates())

    @functools.cached_property
    def _search(self) -> _Search:
        # What cannot be exported is listed before anything runs.
        self.to_mlir()
        failures = []
        for kind in self._kinds:
            reference, refusal = kind(self._model, self._folder), ""
            try:
                reference.load()
            except UserError as error:
                failures.append(_Search(reference, None, str(error), has_loaded=False))
                continue
            for candidate in self._candidates():
                try:
                    reference.run(candidate)
                except UserError as error:
                    refusal = refusal or str(error)
                else:
                    return _Search(reference, candidate)
            failures.append(_Search(reference, None, f"no example suits the model: {refusal}"))
            if self._function.restricts_values():
                # The examples may be invalid, and the evaluator computes something even then.
                break
        return max(failures, key=lambda failure: failure.has_loaded)

    def why_unchecked(self) -> str | None:
        """A file does not say which values its inputs may have, such as a shape's."""
        search = self._search
        if search.refusal and search.has_loaded and any(each.dynamic for each in self.inputs):
            advice = "give sizes that it takes by --shape with --dynamic, or give --no-check"
            raise UserError(f"cannot check the export ({advice}): {search.refusal}")
        return search.refusal or None

    def _candidates(self) -> Iterator[Tensors]:
        """Yields inputs of sizes that the export takes, with random integers and with ones."""
        given = [each.sizes for each in self.inputs]
        tried: list[Sizes] = []
        for start in (given, *map(self._function.grown, _LARGER_SIZES)):
            sizes = self._function.fitted(start) or start
            if sizes not in tried:
                tried.append(sizes)
                yield (example := self._random_inputs(sizes))
                integers = (name for name, x in example.items() if not is_float(x.dtype.name))
                yield example | {name: np.ones_like(example[name]) for name in integers}

    def _random_inputs(self, sizes: Sizes) -> Tensors:
        pairs = zip(self.inputs, sizes, strict=True)
        return random_tensors(replace(each, shape=shape) for each, shape in pairs)

    def further_examples(self) -> dict[str, Tensors]:
        """Symbolic axes start at size 1, where windows and strides hardly show."""
        if not any(each.dynamic for each in self.inputs):
            return {}
        start = self._function.grown(_ODD_SIZE)
        inputs = self._random_inputs(self._function.fitted(start) or start)
        return {f"symbolic axes of sizes near {_ODD_SIZE}": inputs}

    def covers(self, tensors: Tensors) -> bool:
        """Whether axes of one name have one size, no scale is 0, and codes fit their bits."""
        for value in self._model.graph.input:
            x = tensors[value.name]
            if x.dtype == np.uint8 and (x.astype(declared_dtype(value)) != x).any():
                return False
        grids = (tensors[name] for name in self._grids if name in tensors)
        if any(is_float(x.dtype.name) and not x.all() for x in grids):
            return False
        named_sizes = {
            (name, tensors[value.name].shape[axis])
            for value in self._model.graph.input
            for axis, name in axis_names(value).items()
        }
        return len(named_sizes) == len({name for name, _ in named_sizes})

    def precision(self) -> float:
        """Follows from the operators and the types in the graph."""
        return self._precision

    def disturbed(self, tensors: Tensors, generator: np.random.Generator) -> Tensors:
        """Disturbs the weights too, since a language model has no float input."""
        seed = int(generator.integers(2**32))
        if seed not in self._disturbed:
            self._disturbed[seed] = self._search.reference.disturbed(np.random.default_rng(seed))
        noisy = {name: with_noise(x, self.precision(), generator) for name, x in tensors.items()}
        return self._disturbed[seed].run(noisy)

    def random_results(self) -> dict[str, str]:
        """Follows the graph from each random operator."""
        found = find_random_values(self._model)
        return {x.name: found[x.name] for x in self._model.graph.output if x.name in found}

    def layers(self) -> Model:
        """Returns the model with each node's first output as a result."""
        model = copy.deepcopy(self._model)
        del model.graph.output[:]
        for node in model.graph.node:
            if not any(word in node.op_type for word in ("Constant", "Sequence", "Optional")):
                named = [onnx.ValueInfoProto(name=name) for name in node.output if name]
                model.graph.output.extend(named[:1])
        layers = OnnxModel(model, self._folder, InputOptions())
        layers._kinds = [type(self._search.reference)]
        return layers

    def describe_result(self, name: str) -> str:
        """Names the node that gives it."""
        node = next(node for node in self._model.graph.node if name in node.output)
        return f"'{node_name(node)}' ({operator_name(node)})"


def _data_locations(model: Any) -> list[Any]:
    """Returns the entries that name a file of weights."""
    tensors = onnx.external_data_helper._get_all_tensors(model)
    return [entry for x in tensors for entry in x.external_data if entry.key == "location"]


def _resolve_data_files(model: Any, path: Path) -> Path:
    """Follows the links to the files of weights, and returns the folder that they then start at.

    A file must lie beside the model or its link's target, as in Hugging Face's cache.
    """
    entries, homes = _data_locations(model), [path.parent.resolve(), path.resolve().parent]
    files = {name: (path.parent / name).resolve() for name in {entry.value for entry in entries}}
    for name, file in sorted(files.items()):
        subject = f"'{path}' keeps weights in '{path.parent / name}'"
        if not any(map(file.is_relative_to, homes)):
            raise UserError(f"{subject}, which leads out of its folder")
        if not file.is_file():
            raise UserError(f"{subject}, but there is no such file")
    folder = Path(os.path.commonpath([file.parent for file in files.values()] or homes[:1]))
    for entry in entries:
        entry.value = str(files[entry.value].relative_to(folder))
    return folder


def _describe(value: Any) -> Input:
    if not value.type.HasField("tensor_type"):
        raise UserError(f"input '{value.name}' is not a tensor")
    tensor = value.type.tensor_type
    dtype = str(storage(declared_dtype(value)))
    if not tensor.HasField("shape"):
        return Input(value.name, None, dtype)
    sizes = [axis.dim_value if axis.HasField("dim_value") else -1 for axis in tensor.shape.dim]
    dynamic = frozenset(axis for axis, size in enumerate(sizes) if size < 0)
    return Input(value.name, tuple(1 if size < 0 else size for size in sizes), dtype, dynamic)


def _set_input_shapes(graph: Any, inputs: Sequence[Input]) -> None:
    """Rewrites the inputs' types, and forgets the shapes that followed from the old ones."""
    for value, each in zip(graph.input, inputs, strict=True):
        old, names = _describe(value), axis_names(value)
        if each.dtype != old.dtype:
            raise UserError(f"the type of an ONNX input cannot be changed: it is {old.dtype}")
        shape = [names.get(i) if i in each.dynamic else n for i, n in enumerate(each.sizes)]
        element = value.type.tensor_type.elem_type
        value.type.CopyFrom(onnx.helper.make_tensor_type_proto(element, shape))
    del graph.value_info[:]
    for value in graph.output:
        # Clearing would give an output without a type an invalid one.
        if value.type.tensor_type.HasField("shape"):
            value.type.tensor_type.ClearField("shape")
