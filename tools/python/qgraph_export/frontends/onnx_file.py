"""A model in an ONNX file."""

import copy
import functools
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnx.version_converter

from ..errors import UserError, explained
from ..linalg.elements import storage
from ..model import Model, Tensors, is_float, random_tensor, with_noise
from ..onnx_import.function import axis_names, import_model
from ..onnx_import.graph import node_name, operator_name, opset_versions
from ..shapes import Input, InputOptions
from .onnx_reference import Reference, declared_dtype, find_grids, find_random_values, precision_of

# Earlier operator sets broadcast by attributes.
_OLDEST_OPSET = 7
# For a model that refuses an example whose symbolic axes have size 1.
_LARGER_SIZES = (32, 224)


def load_onnx(path: Path, options: InputOptions) -> "OnnxModel":
    """Reads a file. Weights in other files are read when they are needed."""
    with explained(f"read '{path}' as ONNX"):
        model = onnx.load(path, format="protobuf", load_external_data=False)
    if not model.graph.output:
        raise UserError(f"'{path}' holds no ONNX graph")
    with explained(f"read '{path}' as ONNX"):
        return OnnxModel(model, path.parent, options)


class OnnxModel(Model):
    """An ONNX graph. An axis that is symbolic in the file stays so unless `--shape` fixes it."""

    def __init__(self, model: Any, folder: Path, options: InputOptions) -> None:
        self._model, self._folder = _upgrade(model), folder
        graph = self._model.graph
        declared = [_describe(value) for value in graph.input]
        super().__init__(options.apply(declared))
        self.sources = [
            folder / entry.value
            for tensor in onnx.external_data_helper._get_all_tensors(model)
            for entry in tensor.external_data
            if entry.key == "location"
        ]
        if self.inputs != declared:
            _set_input_shapes(graph, self.inputs)
        self._reference = Reference(self._model, folder)
        self._refusal = ""
        self._disturbed: dict[int, Reference] = {}

    @property
    def framework(self) -> str:  # type: ignore[override]
        return self._reference.name

    @functools.cached_property
    def _module(self) -> Any:
        with explained("import the model into MLIR"):
            return import_model(self._model, self._folder, self.inputs)

    def to_mlir(self, *, weights_as_arguments: bool = False) -> Any:
        """Imports the graph, with node names as locations."""
        if weights_as_arguments:
            raise UserError("--weights-as-arguments needs a PyTorch model, not an ONNX file")
        return self._module

    def run(self, tensors: Tensors) -> Tensors:
        """Runs the graph in ONNX Runtime, or else in ONNX's reference evaluator."""
        return self._reference.run(tensors)

    def example(self) -> Tensors:
        """Returns the first of a few inputs that the model takes."""
        return self._example or super().example()

    @functools.cached_property
    def _example(self) -> Tensors | None:
        # What cannot be exported is listed before anything runs.
        self.to_mlir()
        for candidate in self._candidates():
            try:
                self.run(candidate)
            except UserError as error:
                # The last is the largest, which says more than that size 1 is too small.
                self._refusal = str(error)
            else:
                return candidate
        return None

    def why_unchecked(self) -> str | None:
        """A file does not say which values its inputs may have, such as a shape's."""
        if self._example is not None:
            return None
        is_dynamic = any(each.dynamic for each in self.inputs)
        advice = " (--shape with --dynamic gives other sizes to try)" if is_dynamic else ""
        return f"no example suits the model{advice}: {self._refusal}"

    def _candidates(self) -> Iterator[Tensors]:
        sizes = _LARGER_SIZES if any(each.dynamic - {0} for each in self.inputs) else ()
        examples = [super().example(), *map(self._example_of, sizes)]
        if any(map(_squeezes_any_axis, self._model.graph.node)):
            examples.insert(0, self._example_of(2, batch=2))
        for example in examples:
            if self.covers(example):
                yield example
                yield {
                    k: x if is_float(x.dtype.name) else np.ones_like(x) for k, x in example.items()
                }

    def _example_of(self, size: int, batch: int = 1) -> Tensors:
        """Returns an input whose symbolic axes have this size, but for the batch."""
        inputs = self._model.graph.input
        batches = {
            axis_names(value).get(0)
            for value in inputs
            if len(value.type.tensor_type.shape.dim) > 1
        }
        generator, tensors = np.random.default_rng(0), {}
        for value, each in zip(inputs, self.inputs, strict=True):
            names = axis_names(value)
            grown = {i for i in each.dynamic if (names[i] not in batches if i in names else i > 0)}
            shape = tuple(
                size if i in grown else batch if i in each.dynamic else n
                for i, n in enumerate(each.sizes)
            )
            tensors[each.name] = random_tensor(replace(each, shape=shape), generator)
        return tensors

    def further_examples(self) -> dict[str, Tensors]:
        """Symbolic axes start at size 1, where windows and strides hardly show."""
        if not any(each.dynamic for each in self.inputs):
            return {}
        return {"symbolic axes of size 37": self._example_of(37)}

    def covers(self, tensors: Tensors) -> bool:
        """Whether axes of one name have one size, no scale is 0, and codes fit their bits."""
        for value in self._model.graph.input:
            x = tensors[value.name]
            if x.dtype == np.uint8 and (x.astype(declared_dtype(value)) != x).any():
                return False
        grids = (tensors[name] for name in find_grids(self._model) if name in tensors)
        if any(is_float(x.dtype.name) and not x.all() for x in grids):
            return False
        sizes: dict[str, int] = {}
        return all(
            sizes.setdefault(name, tensors[value.name].shape[axis])
            == tensors[value.name].shape[axis]
            for value in self._model.graph.input
            for axis, name in axis_names(value).items()
        )

    def precision(self) -> float:
        """Follows from the operators and the types in the graph."""
        return precision_of(self._model)

    def disturbed(self, tensors: Tensors, generator: np.random.Generator) -> Tensors:
        """Disturbs the weights too, since a language model has no float input."""
        seed = int(generator.integers(2**32))
        if seed not in self._disturbed:
            self._disturbed[seed] = self._reference.disturbed(np.random.default_rng(seed))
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
                model.graph.output.extend(
                    onnx.ValueInfoProto(name=name) for name in [x for x in node.output if x][:1]
                )
        return OnnxModel(model, self._folder, InputOptions())

    def describe_result(self, name: str) -> str:
        """Names the node that gives it."""
        node = next(node for node in self._model.graph.node if name in node.output)
        return f"'{node_name(node)}' ({operator_name(node)})"


def _squeezes_any_axis(node: Any) -> bool:
    """Such a node would drop a symbolic axis of size 1, which the export refuses."""
    return bool(node.op_type == "Squeeze" and not node.attribute and len(node.input) == 1)


def _upgrade(model: Any) -> Any:
    version, newest = opset_versions(model).get("", _OLDEST_OPSET), onnx.defs.onnx_opset_version()
    if version > newest:
        raise UserError(f"the model has operator set {version}, and the newest known is {newest}")
    if version < _OLDEST_OPSET:
        model = onnx.version_converter.convert_version(model, _OLDEST_OPSET)
    graph = model.graph
    # Old files list their weights among the inputs.
    weights = {tensor.name for tensor in graph.initializer}
    model.ir_version = max(model.ir_version, onnx.IR_VERSION_2019_1_22)
    for value in [value for value in graph.input if value.name in weights]:
        graph.input.remove(value)
    return model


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
