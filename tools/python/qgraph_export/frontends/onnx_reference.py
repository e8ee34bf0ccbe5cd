"""Runs an ONNX model in another implementation, as exactly as that can."""

import copy
import functools
from abc import ABC, abstractmethod
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Self

import numpy as np
import onnx
import onnx.version_converter
from onnx import TensorProto, helper, numpy_helper

from ..errors import explained
from ..linalg.elements import storage
from ..model import Tensors, with_noise
from ..onnx_import.structure import constants_within, graphs_within, opset_versions, replace_all
from .onnx_rounding import find_grids, precision_of

# The reference evaluator lacks earlier versions of DequantizeLinear.
_OLDEST_EVALUATED_OPSET = 19
# The places among an operator's inputs of the activation's zero point, a weight and its own.
_INTEGER_PRODUCTS: dict[str, list[tuple[int | None, int, int]]] = {
    "ConvInteger": [(2, 1, 3)],
    "DynamicQuantizeLSTM": [(None, 1, 9), (None, 2, 11)],
    "DynamicQuantizeMatMul": [(None, 1, 3)],
    "MatMulInteger": [(2, 1, 3)],
    "MatMulIntegerToFloat": [(4, 1, 5)],
    "QAttention": [(6, 1, 7)],
    "QGemm": [(2, 3, 5)],
    "QLinearConv": [(2, 3, 5)],
    "QLinearMatMul": [(2, 3, 5)],
}
# Smaller constants may decide a shape, as the scales of a Resize do.
_SMALLEST_WEIGHT = 9


class Reference(ABC):
    """A model in one implementation of ONNX."""

    name: str

    def __init__(self, model: Any, folder: Path) -> None:
        self._model, self._folder = model, folder

    @abstractmethod
    def _load(self) -> Any:
        """Returns what has a method `run`."""

    @functools.cached_property
    def _session(self) -> Any:
        with explained(f"load the model in {self.name}"):
            return self._load()

    def load(self) -> None:
        """Fails if the implementation lacks an operator, a version or a type."""
        _ = self._session

    def run(self, tensors: Tensors) -> Tensors:
        """Returns the results, with a byte for each element of fewer bits."""
        graph = self._model.graph
        with explained(f"run the model in {self.name}"), np.errstate(all="ignore"):
            inputs = {
                x.name: tensors[x.name].astype(declared_dtype(x), copy=False) for x in graph.input
            }
            results = map(np.asarray, self._session.run(None, inputs))
            return {
                value.name: result.astype(storage(result.dtype), copy=False)
                for value, result in zip(graph.output, results, strict=True)
            }

    def disturbed(self, generator: np.random.Generator) -> Self:
        """Returns the model with its weights and scales moved by about its precision."""
        model, precision = copy.deepcopy(self._model), precision_of(self._model)
        scales = find_grids(model)
        for name, tensor in constants_within(model.graph).items():
            is_moved = np.prod(tensor.dims) >= _SMALLEST_WEIGHT or name in scales
            # A file of its own holds a weight that may not fit into one message.
            if is_moved and not tensor.external_data:
                noisy = with_noise(numpy_helper.to_array(tensor), precision, generator)
                tensor.CopyFrom(numpy_helper.from_array(noisy, tensor.name))
        return type(self)(model, self._folder)


class Runtime(Reference):
    """ONNX Runtime, with its optimizations off."""

    name = "ONNX Runtime"

    def _load(self) -> Any:
        import onnxruntime

        for value in (*self._model.graph.input, *self._model.graph.output):
            if value.type.tensor_type.elem_type and declared_dtype(value).kind == "V":
                raise TypeError(f"it cannot pass arrays of {declared_dtype(value)}")
        options = onnxruntime.SessionOptions()
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        options.log_severity_level = 4
        options.add_session_config_entry(
            "session.model_external_initializers_file_folder_path", str(self._folder.absolute())
        )
        text = _without_shortcuts(self._model).SerializeToString()
        return onnxruntime.InferenceSession(text, options, providers=["CPUExecutionProvider"])


class Evaluator(Reference):
    """ONNX's own implementation in NumPy, which is slow but has more of the standard."""

    name = "ONNX's reference evaluator"

    def _load(self) -> Any:
        from onnx.reference import ReferenceEvaluator

        model = copy.deepcopy(self._model)
        if opset_versions(model).get("", _OLDEST_EVALUATED_OPSET) < _OLDEST_EVALUATED_OPSET:
            model = onnx.version_converter.convert_version(model, _OLDEST_EVALUATED_OPSET)
        onnx.load_external_data_for_model(model, str(self._folder))
        return ReferenceEvaluator(model)


def declared_dtype(value: Any) -> Any:
    """Returns the element type of a graph's input or output."""
    return np.dtype(helper.tensor_dtype_to_np_dtype(value.type.tensor_type.elem_type))


def _without_shortcuts(model: Any) -> Any:
    """Returns an equal model on which ONNX Runtime neither saturates nor rounds activations."""
    model = copy.deepcopy(model)
    types = {x.name: x.type.tensor_type.elem_type for x in model.graph.input}
    types |= {name: x.data_type for name, x in constants_within(model.graph).items()}
    signed = {name for name, kind in types.items() if kind == TensorProto.INT8}
    for graph in graphs_within(model.graph):
        for attribute in (each for node in graph.node for each in node.attribute):
            if attribute.name == "accuracy_level":
                attribute.i = 0
        nodes = (new for node in graph.node for new in _with_unsigned_weights(node, signed))
        replace_all(graph.node, nodes)
    return model


def _with_unsigned_weights(node: Any, signed: set[str]) -> Iterator[Any]:
    """Without VNNI, products of unsigned with signed bytes saturate. Adding 128 avoids them."""
    for own_zero, weight, zero in _INTEGER_PRODUCTS.get(node.op_type, []):
        names = [*node.input, *[""] * (zero + 1 - len(node.input))]
        if names[weight] not in signed or not signed.isdisjoint([names[0], names[own_zero or 0]]):
            continue
        for place in (weight, zero):
            stem = f"{next(filter(None, node.output))}/unsigned{place}"
            offset, wide, moved = (f"{stem}/{step}" for step in ("offset", "wide", "moved"))
            value = numpy_helper.from_array(np.array(128, np.int32))
            yield helper.make_node("Constant", [], [offset], value=value)
            if names[place]:
                yield helper.make_node("Cast", [names[place]], [wide], to=TensorProto.INT32)
                yield helper.make_node("Add", [wide, offset], [moved])
            source = moved if names[place] else offset
            yield helper.make_node("Cast", [source], [stem], to=TensorProto.UINT8)
            names[place] = stem
        node.input[:] = names
    yield node
