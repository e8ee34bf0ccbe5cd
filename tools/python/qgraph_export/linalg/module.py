"""Turns the text of a function into a module."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from torch_mlir import ir

from .code import code, quoted
from .elements import BOOL, DType, is_unsigned, spell
from .sizes import Size
from .tensors import Tensor, tensor_type


class Signature:
    """The arguments of the function that is being written, and at last its results."""

    def __init__(self) -> None:
        self._arguments: list[str] = []

    def add_argument(self, name: str, pattern: Sequence[Size | None], dtype: DType) -> Tensor:
        """Returns the next argument. Its size is dynamic where `pattern` has None."""
        value, inner = code().new_name(), tensor_type(pattern, dtype)
        outer = _outer_type(inner, dtype)
        self._arguments.append(f"{value}: {outer} {_named(name)} loc({quoted(name)})")
        return Tensor.named(_cast(value, outer, inner), pattern, dtype, name)

    def finish(self, results: Sequence[tuple[str, Tensor]]) -> Any:
        """Returns the module, verified, with its weights as resources."""
        types = [_outer_type(x.type, x.dtype) for _, x in results]
        values = [_cast(x.name, x.type, t) for (_, x), t in zip(results, types, strict=True)]
        code().emit_many(f"return {', '.join(values)} : {', '.join(types)}", 0)
        returned = (f"{t} {_named(name)}" for (name, _), t in zip(results, types, strict=True))
        code().constants.statements += code().blocks[0].statements
        context = ir.Context()
        context.allow_unregistered_dialects = True
        module = ir.Module.parse(
            f"module {{ func.func @main({', '.join(self._arguments)}) -> ({', '.join(returned)}) "
            f"{{\n{code().constants}\n}} loc(unknown) }} loc(unknown)",
            context,
        )
        for op in module.body.operations[0].regions[0].blocks[0]:
            if "weight" in op.attributes:
                number = op.attributes["weight"].value
                del op.attributes["weight"]
                data = np.ascontiguousarray(code().weights[number])
                op.attributes["value"] = ir.DenseResourceElementsAttr.get_from_buffer(
                    data.view(f"u{data.itemsize}"),
                    f"tensor_{number}",
                    op.result.type,
                    context=context,
                )
        return module


def _named(name: str) -> str:
    return f"{{qgraph.name = {quoted(name)}}}"


def _outer_type(inner: str, dtype: DType) -> str:
    if dtype == BOOL or not is_unsigned(dtype):
        return inner
    return inner.replace(f"{spell(dtype)}>", f"u{spell(dtype)}>")


def _cast(value: str, source: str, target: str) -> str:
    if source == target:
        return value
    return code().emit(f"builtin.unrealized_conversion_cast {value} : {source} to {target}")
