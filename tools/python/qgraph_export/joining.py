"""Puts the `@main` functions of several modules into one."""

import hashlib
import io
from collections.abc import Mapping
from typing import Any

from torch_mlir import ir

from .lowering import all_operations


def join_functions(modules: Mapping[str, Any]) -> Any:
    """Gives each function the name of its key. A weight that several have is stored once."""
    joined = next(iter(modules.values()))
    for name, module in modules.items():
        if module is not joined:
            # Reading renames the resources whose names the context has already.
            stream = io.BytesIO()
            module.operation.write_bytecode(stream)
            copy = ir.Module.parse(stream.getvalue(), joined.context)
            for operation in list(copy.body):
                joined.body.append(operation)
        entry = next(op for op in joined.body if op.attributes["sym_name"].value == "main")
        entry.attributes["sym_name"] = ir.StringAttr.get(name, joined.context)
    _share_equal_resources(joined)
    return joined


def _share_equal_resources(module: Any) -> None:
    by_type: dict[Any, list[Any]] = {}
    for op in all_operations(module):
        if op.name == "arith.constant" and _is_resource(op.attributes["value"]):
            by_type.setdefault(op.result.type, []).append(op)
    for constants in by_type.values():
        if any(each.parent != constants[0].parent for each in constants):
            firsts: dict[bytes, Any] = {}
            for each in constants:
                first = firsts.setdefault(_digest(each), each.attributes["value"])
                each.attributes["value"] = first


def _is_resource(value: Any) -> bool:
    try:
        ir.DenseResourceElementsAttr(value)
    except ValueError:
        return False
    return True


def _digest(constant: Any) -> bytes:
    """Python gets at a resource's bytes only by printing an op that has no parent."""
    text = constant.clone(ip=False).get_asm(binary=True)
    return hashlib.sha256(text[text.index(b'"0x') :]).digest()
