"""Just enough of the safetensors format for the tests, which only have NumPy."""

import json
from pathlib import Path

import numpy as np

# NumPy has no bfloat16, so uint16 stands for its bits.
TYPES = {"F32": "<f4", "F16": "<f2", "BF16": "<u2", "I32": "<i4", "I64": "<i8"}


def frame(header: bytes, data: bytes = b"") -> bytes:
    return len(header).to_bytes(8, "little") + header + data


def save(path: str, **arrays: np.ndarray) -> None:
    names = {code: name for name, code in TYPES.items()}
    header: dict[str, object] = {"__metadata__": {"format": "np"}}
    data = b""
    for name, array in arrays.items():
        header[name] = {
            "dtype": names[array.dtype.str],
            "shape": array.shape,
            "data_offsets": [len(data), len(data) + array.nbytes],
        }
        data += array.tobytes()
    Path(path).write_bytes(frame(json.dumps(header).encode(), data))


def load(path: str) -> dict[str, np.ndarray]:
    contents = Path(path).read_bytes()
    start = 8 + int.from_bytes(contents[:8], "little")
    arrays = {}
    for name, entry in json.loads(contents[8:start]).items():
        data = contents[start:][slice(*entry["data_offsets"])]
        arrays[name] = np.frombuffer(data, TYPES[entry["dtype"]]).reshape(entry["shape"])
    return arrays
