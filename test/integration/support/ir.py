"""Spells NumPy's arrays and shapes in MLIR."""

from collections.abc import Iterable

import numpy as np

DTYPES = {"f32": np.float32, "i8": np.int8, "i16": np.int16, "i32": np.int32, "i64": np.int64}


def tensor_type(shape: Iterable[int | str], element: str = "f32") -> str:
    return "tensor<" + "".join(f"{size}x" for size in shape) + element + ">"


def split_type(tensor: str) -> tuple[list[str], str]:
    """The sizes and the element type."""
    *shape, element = tensor[len("tensor<") : -1].split("x")
    return shape, element


def constant(array: np.ndarray) -> str:
    element = next(name for name, dtype in DTYPES.items() if array.dtype == dtype)
    data = f'"0x{array.tobytes().hex()}"' if array.size else ""
    return f"arith.constant dense<{data}> : {tensor_type(array.shape, element)}"
