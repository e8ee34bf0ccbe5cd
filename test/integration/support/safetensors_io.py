"""Just enough of the safetensors format for the tests, which only have NumPy."""

import json
from pathlib import Path

import numpy as np

# NumPy has no bfloat16, so uint16 stands for its bits.
TYPES = {
    "BOOL": "|b1",
    "BF16": "<u2",
    "F16": "<f2",
    "F32": "<f4",
    "F64": "<f8",
    "I8": "|i1",
    "I16": "<i2",
    "I32": "<i4",
    "I64": "<i8",
}


def frame(header: bytes, data: bytes = b"") -> bytes:
    return len(header).to_bytes(8, "little") + header + data


def encode(arrays: dict[str, np.ndarray], **metadata: str) -> bytes:
    names = {code: name for name, code in TYPES.items()}
    header: dict[str, object] = {"__metadata__": metadata}
    data = b""
    for name, array in arrays.items():
        header[name] = {
            "dtype": names[array.dtype.str],
            "shape": array.shape,
            "data_offsets": [len(data), len(data) + array.nbytes],
        }
        data += array.tobytes()
    return frame(json.dumps(header).encode(), data)


def save(path: str | Path, arrays: dict[str, np.ndarray]) -> None:
    Path(path).write_bytes(encode(arrays, format="np"))


def load(path: str | Path, name: str) -> np.ndarray:
    contents = Path(path).read_bytes()
    start = 8 + int.from_bytes(contents[:8], "little")
    entry = json.loads(contents[8:start])[name]
    data = contents[start:][slice(*entry["data_offsets"])]
    return np.frombuffer(data, TYPES[entry["dtype"]]).reshape(entry["shape"])


def to_bf16(x: np.ndarray) -> np.ndarray:
    """The bits of f32 numbers that bfloat16 holds exactly."""
    return (x.view("u4") >> 16).astype("u2")
