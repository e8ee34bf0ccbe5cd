"""Writes a reader's seeds and dictionary: make_seeds.py READER FOLDER."""

import io
import json
import sys
import zipfile
from collections.abc import Iterator
from pathlib import Path
from unittest import mock

import numpy as np

ARRAY = np.arange(24).reshape(4, 2, 3)

RECIPES = [
    "version: 1\n",
    """\ufeff--- # every key\r
VERSION: 1\r
scheme: W8A8\r
observer: percentile:99.9\r
granularity: tensor\r
signed: true\r
symmetric: no\r
qat: on\r
inputs: quantized\r
outputs: quantized\r
...\r
""",
    """version: '1'
rules:
  - name: "block.{fc,[a-r]*}"
    kind: linear
    scheme: A8W4
  - shape: '[?]x2'
    keep-float: true
""",
    '{"version": 1, "rules": [{"name": "\\u0062lock.*", "scheme": "W8A8_DYNAMIC"}]}',
    "%YAML 1.2\n---\n? version\n: !!int &a 1\nrules:\n- kind: |\n    add\n  qat: *a\n",
]

NUMBERS = "0 1 -1 65535 2147483648 281474976710656 4611686018427387904 9223372036854775807"
JSON = f'{NUMBERS} 18446744073709551615 1e308 1e-45 3.4e38 null true [] {{}} "" \\u0000 \\ud800'
NPY = f"{NUMBERS} 'descr': 'fortran_order': 'shape': True False () 0, 1, 2L <f2 >f8 |b1 <u8 >i2"
OBSERVERS = "minmax moving_average percentile percentile:50 mse entropy"
WORDS = {
    "npy": NPY,
    "npz": f"{NPY} PK\1\2 PK\3\4 PK\5\6 PK\6\6 PK\6\7 \xff\xff\xff\xff \1\0\x18\0 .npy ._ arr_0",
    "safetensors": f"""{JSON} "dtype": "shape": "data_offsets": "__metadata__": 0, 1,
        F16 BF16 F32 F64 I8 I16 I32 I64 U8 U16 U32 U64 BOOL""",
    "recipe": f"""{OBSERVERS} version: scheme: granularity: observer: signed: symmetric: qat:
        inputs: outputs: rules: name: kind: shape: keep-float: W8A8 A8W4 W8A8_DYNAMIC FLOAT
        channel tensor float quantized true false linear add block.fc {{a,b}} [!a-z] [z-a]
        --- ... %TAG %YAML !!str !<a> &a *a |+ >-2 \\x41 \\u00e9 \\U0001F600 '' \xef\xbb\xbf""",
    "statistics": f"""{JSON} {OBSERVERS} "batches": "extremes": "updates": "first": "average":
        "zeros": "exponent": "first_bin": "counts": \xef\xbb\xbf""",
}


def make_npy() -> Iterator[bytes]:
    codes = ["<f2", "<f4", ">f4", ">f8", "|i1", ">i2", "<i8", "<u8", "|b1"]
    arrays = [ARRAY.astype(code, order=order) for code in codes for order in "CF"]
    arrays += [np.array(1.0), np.ones(5, "f4"), np.ones((0, 3), "f4"), np.ones((4, 3), "f4")]
    for index, array in enumerate(arrays):
        file = io.BytesIO()
        np.lib.format.write_array(file, array, (index + 2, 0) if index < 2 else None)
        yield file.getvalue()


def make_npz() -> Iterator[bytes]:
    yield from make_npy()
    floats = ARRAY.astype("f4")
    for save in (np.savez, np.savez_compressed):
        for limit in (zipfile.ZIP64_LIMIT, 1):
            for arrays in ({}, {"x": floats}, {"x": np.asfortranarray(floats), "y": ARRAY}):
                file = io.BytesIO()
                with mock.patch("zipfile.ZIP64_LIMIT", limit):
                    save(file, **arrays)
                yield file.getvalue()


def make_safetensors() -> Iterator[bytes]:
    codes = {"F32": "f4", "F64": "f8", "F16": "f2", "BF16": "u2", "I64": "i8", "BOOL": "b1"}
    for dtype, code in codes.items():
        for names in ("x", "xy"):
            header: dict[str, object] = {"__metadata__": {"format": "pt"}}
            data = b""
            for name in names:
                start, data = len(data), data + ARRAY.astype(code).tobytes()
                offsets = [start, len(data)]
                header[name] = {"dtype": dtype, "shape": ARRAY.shape, "data_offsets": offsets}
            text = json.dumps(header).encode()
            yield len(text).to_bytes(8, "little") + text + data


SEEDS = {
    "npy": make_npy,
    "npz": make_npz,
    "safetensors": make_safetensors,
    "recipe": lambda: map(str.encode, RECIPES),
    # Its fuzzer writes sound files itself.
    "statistics": list,
}


def main(reader: str, folder: Path) -> None:
    (folder / "corpus").mkdir(parents=True, exist_ok=True)
    for index, seed in enumerate(SEEDS[reader]()):
        (folder / "corpus" / f"seed-{index}").write_bytes(seed)
    words = ("".join(f"\\x{ord(c):02x}" for c in word) for word in WORDS[reader].split())
    (folder / "dictionary").write_text("".join(f'"{word}"\n' for word in words))


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
