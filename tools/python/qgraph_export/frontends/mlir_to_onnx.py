"""Turns a function in `torch.onnx` back into ONNX, which it spells node for node."""

import re
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper
from torch_mlir import ir

from ..errors import UserError
from ..signature import public_functions
from .mlir_values import describe_type, given_names, read_constant

_ATTRIBUTE_PREFIX = "torch.onnx."
# The importer puts an op's graphs in the order of these names.
_GRAPH_ATTRIBUTES = {"If": ("else_branch", "then_branch"), "Loop": ("body",), "Scan": ("body",)}


def to_onnx(module: Any) -> Any:
    """Returns the module's public function as a model."""
    function = public_functions(module)[0]
    versions = {"": function.attributes["torch.onnx_meta.opset_version"].value}
    if "torch.onnx_meta.opset_versions" in function.attributes:
        others = function.attributes["torch.onnx_meta.opset_versions"]
        versions |= {each.name: each.attr.value for each in others if each.name != "ai.onnx"}
    block = function.regions[0].blocks[0]
    inputs = given_names(function, "arg_attrs", len(block.arguments))
    names = {each: inputs[i] or f"input{i}" for i, each in enumerate(block.arguments)}
    graph = _Writer(module, versions, names).write_graph(block)
    for index, name in enumerate(given_names(function, "res_attrs", len(graph.output))):
        output, name = graph.output[index], name or f"output{index}"
        graph.node.append(helper.make_node("Identity", [output.name], [name], name))
        output.name = name
    opsets = [helper.make_opsetid(*each) for each in versions.items()]
    oldest = helper.find_min_ir_version_for(opsets, ignore_unknown=True)
    return helper.make_model(graph, opset_imports=opsets, ir_version=max(oldest, 4))


class _Writer:
    def __init__(self, module: Any, versions: dict[str, int], names: dict[Any, str]) -> None:
        self._module = module
        self._versions = versions
        self._names = names

    def write_graph(self, block: Any) -> Any:
        *body, end = (each.operation for each in block)
        inputs = [self._declare(each) for each in block.arguments]
        nodes, weights = [], []
        for op in body:
            if op.name == "torch.constant.none":
                self._names[op.result] = ""
                continue
            node = self._write_node(op)
            if node.op_type == "Constant" and node.attribute[0].name == "value":
                weights.append(node.attribute[0].t)
                weights[-1].name = node.output[0]
            else:
                nodes.append(node)
        outputs = [self._declare(each) for each in end.operands]
        return helper.make_graph(nodes, "main", inputs, outputs, weights)

    def _name(self, value: Any) -> str:
        return self._names.setdefault(value, f"value{len(self._names)}")

    def _declare(self, value: Any) -> Any:
        tensor = describe_type(self._name(value), value.type, 1)
        shape = [None if axis in tensor.dynamic else n for axis, n in enumerate(tensor.sizes)]
        element = helper.np_dtype_to_tensor_dtype(np.dtype(tensor.dtype))
        return helper.make_tensor_value_info(tensor.name, element, shape)

    def _write_node(self, op: Any) -> Any:
        name = op.attributes["name"].value if op.name == "torch.operator" else op.name
        if not name.startswith("onnx."):
            raise UserError(f"a model of ONNX operators cannot also have '{name}'")
        kind = name.removeprefix("onnx.")
        attributes = {
            key.removeprefix(_ATTRIBUTE_PREFIX): self._read_attribute(op.attributes[key])
            for key in op.attributes
            if key.startswith(_ATTRIBUTE_PREFIX)
        }
        for key, region in zip(_GRAPH_ATTRIBUTES.get(kind, ()), op.regions, strict=True):
            attributes[key] = self.write_graph(region.blocks[0])
        outputs = ["" if str(e.type) == "!torch.none" else self._name(e) for e in op.results]
        layer = re.fullmatch(r'loc\("([^"]*)"\)', str(op.location))
        return helper.make_node(
            kind,
            [self._name(each) for each in op.operands],
            outputs,
            layer[1] if layer else None,
            domain=self._find_domain(kind),
            **{key: value for key, value in attributes.items() if value != []},
        )

    def _find_domain(self, kind: str) -> str:
        """The dialect drops it."""
        known = [domain for domain in self._versions if onnx.defs.has(kind, domain)]
        unknown = [domain for domain in self._versions if domain and "ai.onnx" not in domain]
        return next(iter(known or sorted(unknown, key=lambda d: d != "com.microsoft")), "")

    def _read_attribute(self, value: Any) -> Any:
        if isinstance(value, ir.ArrayAttr):
            return [self._read_attribute(each) for each in value]
        if not isinstance(value, ir.StringAttr) and isinstance(value.type, ir.RankedTensorType):
            return numpy_helper.from_array(read_constant(value, self._module))
        return value.value
