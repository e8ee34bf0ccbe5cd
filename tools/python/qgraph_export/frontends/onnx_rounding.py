"""Why two right runs of an ONNX model may differ: rounding, and random operators."""

import functools
from typing import Any

from onnx import TensorProto

from ..model import FLOAT_PRECISION, QUANTIZED_PRECISION
from ..onnx_import.operators.creation import RANDOM
from ..onnx_import.structure import (
    constants_within,
    graphs_within,
    names_read,
    needed_in_order,
    node_name,
    subgraphs,
)


def precision_of(model: Any) -> float:
    """Returns the relative error that one operator of the model may have."""
    graph, nodes = model.graph, _all_nodes(model)
    types = {value.type.tensor_type.elem_type for value in (*graph.input, *graph.output)}
    types |= {tensor.data_type for tensor in constants_within(graph).values()}
    types |= {a.i for node in nodes if node.op_type == "Cast" for a in node.attribute}
    halves = {TensorProto.FLOAT16: 2.0**-10, TensorProto.BFLOAT16: 2.0**-7}
    usual = QUANTIZED_PRECISION if any(map(_rounds, nodes)) else FLOAT_PRECISION
    return max([usual, *(step for kind, step in halves.items() if kind in types)])


def find_grids(model: Any) -> set[str]:
    """Returns what quantizing operators read beside their data: the floats among it are scales."""
    return {name for node in _all_nodes(model) if _rounds(node) for name in node.input[1:]}


def find_random_values(model: Any) -> dict[str, str]:
    """Returns the values of the main graph that depend on a random operator, and that operator."""
    functions = {(each.domain, each.name, each.overload): each for each in model.functions}

    @functools.cache
    def function_draws(key: tuple[str, str, str]) -> bool:
        return key in functions and any(map(draws, functions[key].node))

    def draws(node: Any) -> bool:
        return (
            node.op_type in RANDOM
            or function_draws((node.domain, node.op_type, node.overload))
            or any(draws(inner) for graph in subgraphs(node) for inner in graph.node)
        )

    found: dict[str, str] = {}
    for node in needed_in_order(model.graph.node, [each.name for each in model.graph.output]):
        own = f"{node.op_type} '{node_name(node)}'" if draws(node) else None
        if cause := min((found[name] for name in names_read(node) if name in found), default=own):
            found |= dict.fromkeys(node.output, cause)
    return found


def _all_nodes(model: Any) -> list[Any]:
    owners = (model.graph, *model.functions)
    return [node for owner in owners for graph in graphs_within(owner) for node in graph.node]


def _rounds(node: Any) -> bool:
    return "Quantize" in node.op_type or node.op_type.startswith(("QLinear", "QGemm"))
