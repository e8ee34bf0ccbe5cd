"""A model in an ONNX file."""

from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnx.inliner
import onnx.version_converter
from onnx.reference import ReferenceEvaluator
from torch_mlir.extras import onnx_importer

from ..errors import UserError, explained
from ..lowering import lower_to_linalg, new_context
from ..model import Model, Tensors
from ..shapes import Input, InputOptions
from .onnx_rewrites import rewrite_operators

# torch-mlir knows many operators only as this operator set and later ones define them.
_OLDEST_OPSET = 17
# The reference evaluator lacks earlier versions of DequantizeLinear.
_OLDEST_EVALUATED_OPSET = 19


class OnnxModel(Model):
    """An ONNX graph. An axis that is symbolic in the file stays so unless `--shape` fixes it."""

    def __init__(self, path: Path, options: InputOptions) -> None:
        with explained(f"read '{path}' as ONNX"):
            model, data_files = _read(path)
        if not model.graph.output:
            raise UserError(f"'{path}' holds no ONNX graph")
        with explained(f"read '{path}' as ONNX"):
            model = _upgrade(model)
        declared = [_describe(value) for value in model.graph.input]
        super().__init__(options.apply(declared))
        self.sources = data_files
        if self.inputs != declared:
            _set_input_shapes(model.graph, self.inputs)
        with explained(f"infer the shapes in '{path}'"):
            self._model = onnx.shape_inference.infer_shapes(model, strict_mode=True, data_prop=True)

    def run(self, tensors: Tensors) -> Tensors:
        """Runs the graph in ONNX's reference evaluator."""
        with explained("run the model in ONNX's reference evaluator"):
            evaluator = ReferenceEvaluator(_at_least(_OLDEST_EVALUATED_OPSET, self._model))
            results = map(np.asarray, evaluator.run(None, tensors))
            return dict(zip(evaluator.output_names, results, strict=True))

    def to_mlir(self, *, weights_as_arguments: bool = False) -> Any:
        """Imports the graph, with node names as locations."""
        if weights_as_arguments:
            raise UserError("--weights-as-arguments needs a PyTorch model, not an ONNX file")
        with explained("import the model into MLIR"):
            info = onnx_importer.ModelInfo(rewrite_operators(self._model))
            module = info.create_module(context=new_context())
            importer = onnx_importer.NodeImporter.define_function(info.main_graph, module.operation)
            importer.import_all()
        lower_to_linalg(
            module,
            "torch-onnx-to-torch-backend-pipeline",
            [each.name for each in self.inputs],
            [value.name for value in self._model.graph.output],
        )
        return module


def _read(path: Path) -> tuple[Any, list[Path]]:
    """Returns the model, and the files that its weights are in."""
    model = onnx.load(path, format="protobuf", load_external_data=False)
    names = {
        entry.value
        for tensor in onnx.external_data_helper._get_all_tensors(model)
        for entry in tensor.external_data
        if entry.key == "location"
    }
    onnx.load_external_data_for_model(model, str(path.absolute().parent))
    return model, [path.parent / name for name in names]


def _at_least(opset: int, model: Any) -> Any:
    own = next(each.version for each in model.opset_import if each.domain in ("", "ai.onnx"))
    return model if own >= opset else onnx.version_converter.convert_version(model, opset)


def _upgrade(model: Any) -> Any:
    """Returns the model in a recent operator set, with a name on every node."""
    if model.functions:
        model = onnx.inliner.inline_local_functions(model)
    model = _at_least(_OLDEST_OPSET, model)
    graph = model.graph
    graph.name = "main"
    # Old files list their weights among the inputs.
    weights = {tensor.name for tensor in graph.initializer}
    model.ir_version = max(model.ir_version, onnx.IR_VERSION_2019_1_22)
    for value in [value for value in graph.input if value.name in weights]:
        graph.input.remove(value)
    for node in graph.node:
        node.name = node.name or node.output[0]
    return model


def _describe(value: Any) -> Input:
    if not value.type.HasField("tensor_type"):
        raise UserError(f"input '{value.name}' is not a tensor")
    tensor = value.type.tensor_type
    dtype = str(onnx.helper.tensor_dtype_to_np_dtype(tensor.elem_type))
    if not tensor.HasField("shape"):
        return Input(value.name, None, dtype)
    sizes = [dimension.dim_value for dimension in tensor.shape.dim]
    dynamic = frozenset(axis for axis, size in enumerate(sizes) if size <= 0)
    return Input(value.name, tuple(max(size, 1) for size in sizes), dtype, dynamic)


def _set_input_shapes(graph: Any, inputs: list[Input]) -> None:
    """Rewrites the inputs' types, and forgets the shapes that followed from the old ones."""
    for value, each in zip(graph.input, inputs, strict=True):
        old = _describe(value)
        if each.dtype != old.dtype:
            raise UserError(f"the type of an ONNX input cannot be changed: it is {old.dtype}")
        if each != old:
            shape = [f"axis{i}" if i in each.dynamic else n for i, n in enumerate(each.sizes)]
            element = value.type.tensor_type.elem_type
            value.type.CopyFrom(onnx.helper.make_tensor_type_proto(element, shape))
    del graph.value_info[:]
    for value in graph.output:
        for dimension in value.type.tensor_type.shape.dim:
            dimension.Clear()
