"""Arithmetic on dynamic sizes beyond sums and products, which torch-mlir lacks or gets wrong."""

from typing import Any

import torch
from torch_mlir import ir

from .emit import emit, replace_operators
from .scalar_functions import emit_function, is_scalar_function, plain_name

_KEPT_ON_INTEGERS = ("add", "sub", "mul")
_CONVERSIONS = {"!torch.int": "i64", "!torch.float": "f64", "!torch.bool": "i1"}

torch.library.define("qgraph_sizes::apply", "(str function, Scalar left, Scalar? right) -> Scalar")


def mark_size_operators(graph: Any) -> None:
    """Gives such nodes an operator that the importer leaves alone."""
    for node in graph.nodes:
        value = node.meta.get("val")
        if node.op != "call_function" or isinstance(node.target, torch._ops.OperatorBase):
            continue
        name = plain_name(node.target.__name__)
        is_kept = name in _KEPT_ON_INTEGERS and isinstance(value, torch.SymInt)
        if is_scalar_function(name) and not is_kept and len(node.args) <= 2:
            node.target = torch.ops.qgraph_sizes.apply.default
            node.args = (name, *node.args, None)[:3]


def lower_size_operators(function: Any) -> None:
    """Replaces them with `arith` and `math`, in a function that has just been imported."""
    replace_operators(function, "qgraph_sizes", _lower)


def _lower(op: Any) -> Any:
    name, *operands = op.operands
    numbers = [
        emit(f"torch_c.to_{kind}", ir.Type.parse(kind), each)
        for each in operands
        if (kind := _CONVERSIONS.get(str(each.type)))
    ]
    result = emit_function(name.owner.attributes["value"].value, *numbers)
    kind = _CONVERSIONS[str(op.result.type)]
    if str(result.type) != kind:
        cast = "arith.sitofp" if kind == "f64" else "arith.fptosi"
        result = emit(cast, ir.Type.parse(kind), result)
    return emit(f"torch_c.from_{kind}", op.result.type, result)
