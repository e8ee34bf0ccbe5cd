"""Reads the types, names and constants of a module that a front end has written."""

import functools
import re
from typing import Any

import ml_dtypes  # noqa: F401  (gives NumPy the type "bfloat16")
import numpy as np
from torch_mlir import ir

from ..errors import UserError
from ..model import Array
from ..shapes import DTYPES, Input

_TENSOR = re.compile(r"!torch\.vtensor<\[([\d?,]*)\],(\w+)>|tensor<((?:[\d?]+x)*)(\w+)>")
# The first four bytes give the alignment.
_RESOURCE = re.compile(rb'^ +"?([^\n"]+?)"?: "0x[0-9A-F]{8}([0-9A-F]*)"', re.MULTILINE)


def describe_type(name: str, kind: Any, dynamic_size: int) -> Input:
    """Describes a `!torch.vtensor` or a `tensor` of known rank."""
    match = _TENSOR.fullmatch(str(kind))
    dtype = match and DTYPES.get((match[2] or match[4]).removeprefix("s"))
    if not match or not dtype:
        raise UserError(
            f"'{name}' has type {kind}; expected a tensor of known rank and a plain type"
        )
    sizes = re.findall(r"\d+|\?", match[1] or match[3] or "")
    dynamic = frozenset(axis for axis, size in enumerate(sizes) if size == "?")
    return Input(name, tuple(dynamic_size if n == "?" else int(n) for n in sizes), dtype, dynamic)


def given_names(function: Any, key: str, count: int) -> list[str | None]:
    """Returns each `qgraph.name` in `arg_attrs` or `res_attrs`."""
    if key not in function.attributes:
        return [None] * count
    entries = function.attributes[key]
    return [each["qgraph.name"].value if "qgraph.name" in each else None for each in entries]


def read_constant(value: Any, module: Any) -> Array:
    """Returns the elements of a dense attribute or of a resource."""
    kind = describe_type("a constant", value.type, 1)
    if not isinstance(value, ir.DenseElementsAttr):
        key = str(value).partition("<")[2].rpartition("> :")[0].strip('"')
        if key not in _read_resources(module):
            raise UserError(f"the file lacks the values of '{key}'")
        return np.frombuffer(_read_resources(module)[key], kind.dtype).reshape(kind.sizes)
    if value.is_splat:
        return np.full(kind.sizes, value.get_splat_value().value).astype(kind.dtype)
    if kind.dtype in ("bool", "bfloat16"):
        return np.array(list(value)).astype(kind.dtype).reshape(kind.sizes)
    return np.array(value).astype(kind.dtype).reshape(kind.sizes)


@functools.lru_cache(maxsize=1)
def _read_resources(module: Any) -> dict[str, bytes]:
    """The bindings give a resource's bytes only as text."""
    text = module.operation.get_asm(binary=True).partition(b"\n{-#")[2]
    return {m[1].decode(): bytes.fromhex(m[2].decode()) for m in _RESOURCE.finditer(text)}
