"""Spells ONNX operators that torch-mlir lowers wrongly in terms of those that it lowers well."""

import copy
from typing import Any

import numpy as np
import onnx
from onnx import helper

from ..errors import UserError


def rewrite_operators(model: Any) -> Any:
    """Returns the rewritten model. The shapes in `model` must have been inferred."""
    graph = model.graph
    types = {value.name: value.type for value in (*graph.input, *graph.value_info, *graph.output)}
    nodes = []
    for node in graph.node:
        if node.op_type == "DepthToSpace" and _attributes(node).get("mode") == b"CRD":
            nodes += _pixel_shuffle(node, types[node.input[0]].tensor_type.shape)
        else:
            nodes.append(node)
    if len(nodes) == len(graph.node):
        return model
    result = copy.deepcopy(model)
    del result.graph.node[:]
    result.graph.node.extend(nodes)
    return onnx.shape_inference.infer_shapes(result, strict_mode=True, data_prop=True)


def _attributes(node: Any) -> dict[str, Any]:
    return {each.name: helper.get_attribute_value(each) for each in node.attribute}


def _pixel_shuffle(node: Any, shape: Any) -> list[Any]:
    """DepthToSpace as ONNX defines its CRD mode, in which torch-mlir mixes up the axes."""
    block = _attributes(node)["blocksize"]
    batch, channels, height, width = (axis.dim_value or -1 for axis in shape.dim)
    if -1 in (channels, height, width):
        raise UserError(f"DepthToSpace '{node.name}' needs a fixed size: choose one with --shape")
    channels //= block * block
    split, moved = f"{node.output[0]}.split", f"{node.output[0]}.moved"

    def reshape(source: str, result: str, *sizes: int) -> list[Any]:
        value = onnx.numpy_helper.from_array(np.array(sizes, np.int64))
        return [
            helper.make_node("Constant", [], [f"{result}.shape"], node.name, value=value),
            helper.make_node("Reshape", [source, f"{result}.shape"], [result], node.name),
        ]

    return [
        *reshape(node.input[0], split, batch, channels, block, block, height, width),
        helper.make_node("Transpose", [split], [moved], node.name, perm=[0, 1, 4, 2, 5, 3]),
        *reshape(moved, node.output[0], batch, channels, height * block, width * block),
    ]
