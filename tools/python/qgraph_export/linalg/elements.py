"""Element types. The IR's integers are signless, and those below 8 bits take a byte each."""

from typing import Any, TypeAlias

import ml_dtypes
import numpy as np

from .sizes import RefusedError

DType: TypeAlias = np.dtype[Any]

BOOL, INT8, UINT8, INT32, INT64, UINT64, FLOAT32, FLOAT64 = (
    np.dtype(name) for name in ("bool", "int8", "uint8", "int32", "int64", "uint64", "f4", "f8")
)
_FLOATS = {"float16": "f16", "bfloat16": "bf16", "float32": "f32", "float64": "f64"}


def is_float(dtype: DType) -> bool:
    """Whether this is f16, bf16, f32 or f64."""
    return dtype.name in _FLOATS


def is_half(dtype: DType) -> bool:
    """Whether this is f16 or bf16."""
    return is_float(dtype) and dtype.itemsize == 2


def is_unsigned(dtype: DType) -> bool:
    """Whether an integer type has no sign. `bool` has none."""
    return str(dtype.name).startswith(("uint", "bool"))


def bit_width(dtype: DType) -> int:
    """The bits of an integer type that count."""
    return 1 if dtype == BOOL else int(ml_dtypes.iinfo(dtype).bits)


def storage(dtype: DType) -> DType:
    """The type that holds an element in memory."""
    if dtype.name in ("int2", "int4", "uint2", "uint4"):
        return UINT8 if is_unsigned(dtype) else INT8
    return dtype


def extremes(dtype: DType) -> tuple[Any, Any]:
    """The least and the greatest value."""
    if is_float(dtype):
        return -np.inf, np.inf
    if dtype == BOOL:
        return False, True
    return int(ml_dtypes.iinfo(dtype).min), int(ml_dtypes.iinfo(dtype).max)


def spell(dtype: DType) -> str:
    """The type's name in MLIR."""
    if is_float(dtype):
        return _FLOATS[dtype.name]
    if dtype == BOOL:
        return "i1"
    if storage(dtype).kind not in "iu":
        raise RefusedError(f"uses the type {'string' if dtype.kind == 'O' else dtype.name}")
    return f"i{8 * dtype.itemsize}"


def literal(value: Any, dtype: DType) -> str:
    """Spells a number exactly."""
    if dtype == BOOL:
        return "true" if value else "false"
    if is_float(dtype):
        bits = np.asarray(value).astype(dtype).view(f"u{dtype.itemsize}")
        return f"0x{int(bits):0{2 * dtype.itemsize}X}"
    return str(wrapped(int(value), dtype))


def wrapped(value: int, dtype: DType) -> int:
    """Returns the signed integer of this type's size that has the same low bits."""
    half: int = 1 << (8 * dtype.itemsize - 1)
    return (value + half) % (2 * half) - half
