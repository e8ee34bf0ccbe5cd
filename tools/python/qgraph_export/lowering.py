"""Lowers torch-mlir's dialect to upstream linalg on tensors, and writes the result."""

import io
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from torch_mlir import ir
from torch_mlir._mlir_libs import _stablehlo
from torch_mlir.dialects import torch as torch_dialect
from torch_mlir.passmanager import PassManager

from .emit import emit
from .errors import UserError, explained
from .files import replacing_file, scratch_beside
from .isolation import CrashError, isolated
from .views import lower_dynamic_view

_TO_TORCH = (
    "func.func(torch-match-quantized-custom-ops),torchdynamo-export-to-torch-backend-pipeline"
)
_TO_LINALG = "torch-backend-to-linalg-on-tensors-backend-pipeline"
_UPSTREAM_DIALECTS = frozenset(
    ("affine", "arith", "builtin", "cf", "complex", "func", "linalg", "math", "scf", "tensor")
)
_ZERO_RECIPROCAL = "unimplemented: tensor with zero element"
# Some patterns never finish. This, and 0.1 s an op, is far more than any other needs.
_LOWERING_SECONDS = 120
# Smaller constants are more likely shapes and indices than weights.
_SMALLEST_INTEGER_RESOURCE = 64


def new_context() -> Any:
    """Returns an MLIR context that the importers can build in."""
    context = ir.Context()
    # A forked process has none of a pool's threads.
    context.enable_multithreading(False)
    torch_dialect.register_dialect(context)
    _stablehlo.register_dialect(context)
    # Only running the pipeline loads `torch_c`, in which dynamic views are rewritten.
    with context, ir.Location.unknown():
        _run_passes(ir.Module.create(), _TO_LINALG)
    return context


def lower_to_linalg(module: Any) -> Any:
    """Lowers what torch-mlir's importer has written, in place. This may crash."""
    with module.context, ir.Location.unknown():
        _run_passes(module, _TO_TORCH)
        for view in [op for op in all_operations(module) if op.name == "torch.aten.view"]:
            lower_dynamic_view(view)
        _run_passes(module, _TO_LINALG)
        _mend(module)
        _finish_lowering(module)
    return module


def lower_stablehlo(module: Any) -> Any:
    """Lowers a module in StableHLO, in place."""
    with module.context, ir.Location.unknown():
        _run_passes(module, "inline,stablehlo-legalize-to-linalg,canonicalize")
        _finish_lowering(module)
    return module


def _finish_lowering(module: Any) -> None:
    """Makes sure that only upstream ops are left, and turns weights into resources."""
    operations = all_operations(module)
    if foreign := [op for op in operations if op.name.split(".")[0] not in _UPSTREAM_DIALECTS]:
        # The walk is post-order, so the last one is no mere terminator of another.
        culprit = foreign[-1]
        raise UserError(f"'{culprit.name}' at {culprit.location} has no form in upstream MLIR")
    for operation in operations:
        if operation.name == "arith.constant":
            _move_to_resource(operation)


def lower_safely(module: Any, lower: Callable[[Any], Any]) -> Any:
    """Returns what `lower` makes of the module in another process, so that a crash is an error."""

    def work() -> bytes:
        stream = io.BytesIO()
        lower(module).operation.write_bytecode(stream)
        return stream.getvalue()

    seconds = _LOWERING_SECONDS + len(all_operations(module)) // 10
    try:
        return ir.Module.parse(isolated(work, seconds), new_context())
    except CrashError as error:
        raise UserError(f"torch-mlir {error}") from error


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
    """Runs a pipeline, and reports its first error."""
    try:
        PassManager.parse(f"builtin.module({passes})").run(module.operation)
    except ir.MLIRError as error:
        raise UserError(f"torch-mlir cannot lower the model: {_describe(error)}") from error


def _describe(error: Any) -> str:
    if not error.error_diagnostics:
        return str(error).splitlines()[0]
    first = error.error_diagnostics[0]
    return f"{first.message.splitlines()[0][:300]} at {first.location}"


def all_operations(module: Any) -> list[Any]:
    """Lists the ops in post-order."""
    operations = []

    def visit(operation: Any) -> Any:
        operations.append(operation)
        return ir.WalkResult.ADVANCE

    module.operation.walk(visit)
    return operations


def _mend(module: Any) -> None:
    """Lets a reciprocal of 0 be infinite, and draws random numbers without a global."""
    operations = all_operations(module)
    for number, op in enumerate(operations):
        if op.name == "ml_program.global_load":
            # Multiples of 2^64 / phi give each draw a seed far from the others.
            seed = (number + 1) * 0x9E3779B97F4A7C15 % 2**63
            with ir.InsertionPoint(op):
                value = ir.Attribute.parse(f"dense<{seed}> : tensor<i64>")
                op.result.replace_all_uses_with(emit("arith.constant", op.result.type, value=value))
    unwanted = [
        op
        for op in operations
        if op.name.startswith("ml_program.global")
        or (op.name == "cf.assert" and op.attributes["msg"].value == _ZERO_RECIPROCAL)
    ]
    for op in unwanted:
        op.erase()
    if unwanted:
        _run_passes(module, "canonicalize")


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
