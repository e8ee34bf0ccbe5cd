"""Lowers torch-mlir's dialect to upstream linalg on tensors, and writes the result."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from torch_mlir import ir
from torch_mlir.dialects import torch as torch_dialect
from torch_mlir.passmanager import PassManager

from .errors import UserError, explained
from .files import replacing_file, scratch_beside
from .views import lower_dynamic_view

_TO_LINALG = "torch-backend-to-linalg-on-tensors-backend-pipeline"
_UPSTREAM_DIALECTS = frozenset(
    ("affine", "arith", "builtin", "cf", "complex", "func", "linalg", "math", "scf", "tensor")
)
# Smaller constants are more likely shapes and indices than weights.
_SMALLEST_INTEGER_RESOURCE = 64


def new_context() -> Any:
    """Returns an MLIR context that the importers can build in."""
    context = ir.Context()
    torch_dialect.register_dialect(context)
    # Only running the pipeline loads `torch_c`, in which dynamic views are rewritten.
    with context, ir.Location.unknown():
        _run_passes(ir.Module.create(), _TO_LINALG)
    return context


def lower_to_linalg(
    module: Any, to_torch: str, arguments: Sequence[str], results: Sequence[str | None]
) -> None:
    """Runs the importer's own pipeline `to_torch`, lowers to linalg, and names the signature."""
    with module.context, ir.Location.unknown():
        _run_passes(module, to_torch)
        for view in [op for op in _all_operations(module) if op.name == "torch.aten.view"]:
            lower_dynamic_view(view)
        _run_passes(module, _TO_LINALG)
        operations = _all_operations(module)
        _reject_foreign_operations(operations)
        for operation in operations:
            if operation.name == "arith.constant":
                _move_to_resource(operation)
        _name_signature(module, arguments, results)


def mlir_text(module: Any) -> bytes:
    """Prints text, since torch-mlir's bytecode may be newer than the tools that read it."""
    text: bytes = module.operation.get_asm(binary=True, enable_debug_info=True)
    return text


def write_mlir(module: Any, path: Path, check: Callable[[Path], None] | None = None) -> None:
    """Writes the module if `check` accepts a copy of it, which lies in a temporary folder."""
    text = mlir_text(module)
    if check:
        with explained(f"check '{path}'"), scratch_beside(path) as scratch:
            (scratch / "model.mlir").write_bytes(text)
            check(scratch / "model.mlir")
    with replacing_file(path) as stream:
        stream.write(text)


def _run_passes(module: Any, passes: str) -> None:
    try:
        PassManager.parse(f"builtin.module({passes})").run(module.operation)
    except ir.MLIRError as error:
        raise UserError(f"torch-mlir cannot lower the model: {_describe(error)}") from error


def _describe(error: Any) -> str:
    if not error.error_diagnostics:
        return str(error).splitlines()[0]
    first = error.error_diagnostics[0]
    return f"{first.message.splitlines()[0][:300]} at {first.location}"


def _all_operations(module: Any) -> list[Any]:
    operations = []

    def visit(operation: Any) -> Any:
        operations.append(operation)
        return ir.WalkResult.ADVANCE

    module.operation.walk(visit)
    return operations


def _reject_foreign_operations(operations: Sequence[Any]) -> None:
    foreign = [op for op in operations if op.name.split(".")[0] not in _UPSTREAM_DIALECTS]
    if foreign:
        # The walk is post-order, so the last one is no mere terminator of another.
        culprit = foreign[-1]
        raise UserError(f"'{culprit.name}' at {culprit.location} has no form in upstream MLIR")


def _move_to_resource(constant: Any) -> None:
    """Turns an inline weight into a resource, which MLIR neither hashes nor copies."""
    value = constant.attributes["value"]
    if not isinstance(value, ir.DenseElementsAttr) or value.is_splat:
        return
    element = str(value.type.element_type)
    is_large_integer = element in ("i8", "i16", "i32") and len(value) >= _SMALLEST_INTEGER_RESOURCE
    if len(value) > 1 and (element in ("f16", "f32", "f64") or is_large_integer):
        name = "_".join(["tensor", *map(str, value.type.shape), element])
        constant.attributes["value"] = ir.DenseResourceElementsAttr.get_from_buffer(
            np.array(value), name, value.type
        )


def _name_signature(module: Any, arguments: Sequence[str], results: Sequence[str | None]) -> None:
    def attributes(names: Sequence[str | None]) -> Any:
        return ir.ArrayAttr.get(
            [ir.DictAttr.get({"qgraph.name": ir.StringAttr.get(n)} if n else {}) for n in names]
        )

    entry = next(op for op in module.body if "sym_visibility" not in op.attributes)
    entry.attributes["sym_name"] = ir.StringAttr.get("main")
    entry.attributes["arg_attrs"] = attributes(arguments)
    for argument, name in zip(entry.regions[0].blocks[0].arguments, arguments, strict=True):
        argument.set_location(ir.Location.name(name))
    if any(results):
        entry.attributes["res_attrs"] = attributes(results)
    for name in [name for name in entry.attributes if name.startswith("torch.")]:
        del entry.attributes[name]
