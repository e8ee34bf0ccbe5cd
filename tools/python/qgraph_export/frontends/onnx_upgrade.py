"""Rewrites what only old ONNX files have."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import onnx
import onnx.version_converter
from onnx import helper, numpy_helper

from ..errors import UserError
from ..onnx_import.structure import (
    constants_within,
    domain_of,
    graphs_within,
    opset_versions,
    replace_all,
    stored_tensors,
)

# Earlier operator sets broadcast by attributes.
_OLDEST_OPSET = 7


def upgrade(model: Any) -> Any:
    """Returns the model in operator set 7 or later, with no weight among its inputs."""
    version, newest = opset_versions(model).get("", _OLDEST_OPSET), onnx.defs.onnx_opset_version()
    if version > newest:
        raise UserError(f"the model has operator set {version}, and the newest known is {newest}")
    if version < _OLDEST_OPSET - 1:
        model = onnx.version_converter.convert_version(model, _OLDEST_OPSET - 1)
    if version < _OLDEST_OPSET:
        _upgrade_from_6(model)
    model.ir_version = max(model.ir_version, onnx.IR_VERSION_2019_1_22)
    graph, weights = model.graph, stored_tensors(model.graph)
    replace_all(graph.input, (value for value in graph.input if value.name not in weights))
    return model


def _upgrade_from_6(model: Any) -> None:
    """ONNX's converter needs fixed shapes for this step, and misplaces what is broadcast."""
    for opset in model.opset_import:
        if not domain_of(opset):
            opset.version = _OLDEST_OPSET
    ranks = {x.name: len(x.type.tensor_type.shape.dim) for x in model.graph.input}
    for name, tensor in constants_within(model.graph).items():
        ranks[name] = len(tensor.dims) if np.prod(tensor.dims) > 1 else 0
    for graph in graphs_within(model.graph):
        replace_all(graph.node, (new for node in graph.node for new in _rewritten(node, ranks)))


def _rewritten(node: Any, ranks: dict[str, int]) -> Iterator[Any]:
    old = {each.name: helper.get_attribute_value(each) for each in node.attribute}
    dropped = {"broadcast", "output_sequence", *(["is_test"] if old.get("is_test") else [])}
    if "broadcast" in old:
        dropped.add("axis")
    if old.get("broadcast") and "axis" in old:
        yield from _align_second_input(node, old["axis"])
    if node.op_type == "PRelu" and ranks.get(node.input[1]) == 1:
        # A vector has a slope for each channel.
        yield from _align_second_input(node, 1)
    if node.op_type == "Upsample" and "scales" not in old:
        dropped |= {"height_scale", "width_scale"}
        scales = [1.0, 1.0, old["height_scale"], old["width_scale"]]
        node.attribute.append(helper.make_attribute("scales", scales))
    replace_all(node.attribute, (each for each in node.attribute if each.name not in dropped))
    yield node


def _align_second_input(node: Any, axis: int) -> list[Any]:
    """Returns nodes that append axes of size 1 to it, until it starts at `axis` of the first."""
    nodes: list[Any] = []

    def add(op: str, *inputs: str, **attributes: Any) -> str:
        name = f"{node.output[0]}/broadcast{len(nodes)}"
        nodes.append(helper.make_node(op, inputs, [name], **attributes))
        return name

    def number(value: int) -> str:
        return add("Constant", value=numpy_helper.from_array(np.array([value], np.int64)))

    first, second = (add("Shape", name) for name in node.input)
    after = number(-axis) if axis < 0 else add("Sub", add("Shape", first), number(axis))
    ones = add("Tile", number(1), add("Sub", after, add("Shape", second)))
    node.input[1] = add("Reshape", node.input[1], add("Concat", second, ones, axis=0))
    return nodes
