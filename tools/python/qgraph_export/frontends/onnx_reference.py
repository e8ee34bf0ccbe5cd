"""Runs an ONNX model in another implementation, as exactly as that can."""

import copy
import functools
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnx.version_converter
from onnx import TensorProto, numpy_helper

from ..errors import explained
from ..linalg.elements import storage
from ..model import FLOAT_PRECISION, QUANTIZED_PRECISION, Tensors, with_noise
from ..onnx_import.graph import names_read, node_name, nodes_within, opset_versions, read_array
from ..onnx_import.operators.creation import RANDOM

# The reference evaluator lacks earlier versions of DequantizeLinear.
_OLDEST_EVALUATED_OPSET = 19
# The places among an operator's inputs of the activation's zero point, a weight and its own.
_INTEGER_PRODUCTS: dict[str, list[tuple[int | None, int, int]]] = {
    "ConvInteger": [(2, 1, 3)],
    "DynamicQuantizeLSTM": [(None, 1, 9), (None, 2, 11)],
    "DynamicQuantizeMatMul": [(None, 1, 3)],
    "MatMulInteger": [(2, 1, 3)],
    "MatMulIntegerToFloat": [(4, 1, 5)],
    "QGemm": [(2, 3, 5)],
    "QLinearConv": [(2, 3, 5)],
    "QLinearMatMul": [(2, 3, 5)],
}
# Smaller constants may decide a shape, as the scales of a Resize do.
_SMALLEST_WEIGHT = 9


class Reference:
    """ONNX Runtime with its optimizations off, or the evaluator for a model that it cannot take."""

    def __init__(self, model: Any, folder: Path) -> None:
        self._model, self._folder = model, folder

    @property
    def name(self) -> str:
        """What runs the model."""
        return "ONNX Runtime" if self._session else "ONNX's reference evaluator"

    def run(self, tensors: Tensors) -> Tensors:
        """Returns the results, with a byte for each element of fewer bits."""
        graph = self._model.graph
        with explained(f"run the model in {self.name}"), np.errstate(all="ignore"):
            inputs = {
                x.name: tensors[x.name].astype(declared_dtype(x), copy=False) for x in graph.input
            }
            results = map(np.asarray, (self._session or self._evaluator).run(None, inputs))
            return {
                value.name: result.astype(storage(result.dtype), copy=False)
                for value, result in zip(graph.output, results, strict=True)
            }

    def disturbed(self, generator: np.random.Generator) -> "Reference":
        """Returns the model with its weights and scales moved by about its precision."""
        model, precision = copy.deepcopy(self._model), precision_of(self._model)
        scales = find_grids(model)
        for tensor in model.graph.initializer:
            # A file of its own holds a weight that may not fit into one message.
            if not tensor.external_data and (
                np.prod(tensor.dims) >= _SMALLEST_WEIGHT or tensor.name in scales
            ):
                noisy = with_noise(numpy_helper.to_array(tensor), precision, generator)
                tensor.CopyFrom(numpy_helper.from_array(noisy, tensor.name))
        return Reference(model, self._folder)

    @functools.cached_property
    def _session(self) -> Any:
        import onnxruntime

        values = [*self._model.graph.input, *self._model.graph.output]
        if any(x.type.tensor_type.elem_type and declared_dtype(x).kind == "V" for x in values):
            return None
        options = onnxruntime.SessionOptions()
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        options.log_severity_level = 4
        options.add_session_config_entry(
            "session.model_external_initializers_file_folder_path", str(self._folder.absolute())
        )
        text = _without_shortcuts(self._model, self._folder).SerializeToString()
        try:
            return onnxruntime.InferenceSession(text, options, providers=["CPUExecutionProvider"])
        except Exception:
            # It has no kernel for some operators, versions and types.
            return None

    @functools.cached_property
    def _evaluator(self) -> Any:
        from onnx.reference import ReferenceEvaluator

        model = copy.deepcopy(self._model)
        onnx.load_external_data_for_model(model, str(self._folder))
        if opset_versions(model).get("", _OLDEST_EVALUATED_OPSET) < _OLDEST_EVALUATED_OPSET:
            model = onnx.version_converter.convert_version(model, _OLDEST_EVALUATED_OPSET)
        return ReferenceEvaluator(model)


def precision_of(model: Any) -> float:
    """Returns the relative error that one operator of the model may have."""
    graph, nodes = model.graph, list(_all_nodes(model))
    types = {value.type.tensor_type.elem_type for value in (*graph.input, *graph.output)}
    types |= {tensor.data_type for tensor in graph.initializer}
    types |= {a.i for node in nodes if node.op_type == "Cast" for a in node.attribute}
    halves = {TensorProto.FLOAT16: 2.0**-10, TensorProto.BFLOAT16: 2.0**-7}
    usual = QUANTIZED_PRECISION if any(map(_rounds, nodes)) else FLOAT_PRECISION
    return max([usual, *(step for kind, step in halves.items() if kind in types)])


def find_grids(model: Any) -> set[str]:
    """Returns what quantizing operators read beside their data: the floats among it are scales."""
    nodes = [node for node in model.graph.node if _rounds(node)]
    return {name for node in nodes for name in node.input[1:]}


def find_random_values(model: Any) -> dict[str, str]:
    """Returns the values of the main graph that depend on a random operator, and that operator."""
    operators, found = set(RANDOM), dict[str, str]()
    for _ in model.functions:
        operators |= {f.name for f in model.functions for n in f.node if _is_among(n, operators)}
    count = -1
    while count != len(found):
        count = len(found)
        for node in model.graph.node:
            own = f"{node.op_type} '{node_name(node)}'" if _is_among(node, operators) else None
            if cause := min(
                (found[name] for name in names_read(node) if name in found), default=own
            ):
                found |= {name: cause for name in node.output if name not in found}
    return found


def _is_among(node: Any, operators: set[str]) -> bool:
    return any(inner.op_type in operators for inner in nodes_within(node))


def _all_nodes(model: Any) -> Iterator[Any]:
    for owner in (model.graph, *model.functions):
        for node in owner.node:
            yield from nodes_within(node)


def _rounds(node: Any) -> bool:
    return "Quantize" in node.op_type or node.op_type.startswith(("QLinear", "QGemm"))


def declared_dtype(value: Any) -> Any:
    """Returns the element type of a graph's input or output."""
    return np.dtype(onnx.helper.tensor_dtype_to_np_dtype(value.type.tensor_type.elem_type))


def _without_shortcuts(model: Any, folder: Path) -> Any:
    """Returns an equal model on which ONNX Runtime neither saturates nor rounds activations.

    Without VNNI, its products of unsigned with signed bytes saturate, so weights become unsigned.
    """
    model = copy.deepcopy(model)
    graph = model.graph
    weights = {tensor.name: tensor for tensor in graph.initializer}
    signed = {name for name, tensor in weights.items() if tensor.data_type == TensorProto.INT8}
    signed |= {x.name for x in graph.input if x.type.tensor_type.elem_type == TensorProto.INT8}

    @functools.cache
    def unsigned(name: str) -> str:
        codes = read_array(weights[name], folder) if name else np.zeros((), np.int8)
        shifted = np.asarray(codes.view(np.uint8) ^ np.uint8(128))
        graph.initializer.append(numpy_helper.from_array(shifted, f"{name}.qgraph_unsigned"))
        return f"{name}.qgraph_unsigned"

    for node in graph.node:
        for attribute in node.attribute:
            if attribute.name == "accuracy_level":
                attribute.i = 0
        for own_zero, weight, zero in _INTEGER_PRODUCTS.get(node.op_type, []):
            names = [*node.input, *[""] * (zero + 1 - len(node.input))]
            is_stored = all(names[i] in weights for i in (weight, zero) if names[i])
            if (
                is_stored
                and names[weight] in signed
                and signed.isdisjoint([names[0], names[own_zero or 0]])
            ):
                names[weight], names[zero] = unsigned(names[weight]), unsigned(names[zero])
                node.input[:] = names
    return model
