"""Builds upstream ops in the midst of torch-mlir's, at the current insertion point."""

import re
from collections.abc import Callable
from typing import Any

from torch_mlir import ir

_TENSOR_TYPE = re.compile(r"!torch\.vtensor<\[([\d?,]*)\],(\w+)>")


def emit(name: str, result_type: Any, *operands: Any, **attributes: Any) -> Any:
    """Creates an op and returns its one result."""
    return ir.Operation.create(name, [result_type], list(operands), attributes).result


def constant_index(value: int) -> Any:
    """Creates a constant of type `index`."""
    index = ir.IndexType.get()
    return emit("arith.constant", index, value=ir.IntegerAttr.get(index, value))


def size_of(tensor: Any, axis: int) -> Any:
    """Reads the size of an axis, as an `index`."""
    return emit("tensor.dim", ir.IndexType.get(), tensor, constant_index(axis))


def to_index(value: Any) -> Any:
    """Converts a `!torch.int`."""
    wide = emit("torch_c.to_i64", ir.IntegerType.get_signless(64), value)
    return emit("arith.index_cast", ir.IndexType.get(), wide)


def builtin_type(value: Any) -> Any:
    """Returns the `tensor` type of a `!torch.vtensor`, or None if its rank is unknown."""
    match = _TENSOR_TYPE.fullmatch(str(value.type))
    if match is None:
        return None
    element = re.sub("^[su]i", "i", match[2])
    return ir.Type.parse(f"tensor<{'x'.join([*filter(None, match[1].split(',')), element])}>")


def replace_operators(function: Any, namespace: str, lower: Callable[[Any], Any]) -> None:
    """Replaces each of our own operators in a function that has just been imported."""
    for op in [each.operation for each in function.regions[0].blocks[0]]:
        if op.name == "torch.operator" and op.attributes["name"].value.split(".")[1] == namespace:
            with ir.InsertionPoint(op), op.location:
                op.result.replace_all_uses_with(lower(op))
            op.erase()
