"""Writes a reader's seeds and dictionary: make_seeds.py READER FOLDER."""

import io
import json
import sys
import zipfile
from collections.abc import Iterator
from pathlib import Path
from unittest import mock

import numpy as np

from support import safetensors_io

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
SAFETENSORS = f"""{JSON} "dtype": "shape": "data_offsets": "__metadata__": 0, 1,
    F16 BF16 F32 F64 I8 I16 I32 I64 U8 U16 U32 U64 BOOL"""
WORDS = {
    "npy": NPY,
    "npz": f"{NPY} PK\1\2 PK\3\4 PK\5\6 PK\6\6 PK\6\7 \xff\xff\xff\xff \1\0\x18\0 .npy ._ arr_0",
    "safetensors": SAFETENSORS,
    "checkpoint": f"""{SAFETENSORS} exl2 gptq gptq_v2 awq compressed-tensors gemv dynamic sym
        group channel tensor actorder input_activations w_bit zero_point false 3 5 7 32 qweight
        qzeros scales g_idx q_weight weight_packed weight_zero_point weight_g_idx ascend FLOAT W8A8
        W8A8_DYNAMIC W8A16 W4A16 W4A8_DYNAMIC 1.0.0 deq_scale quant_bias weight_offset _second""",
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
    for code in ("f4", "f8", "f2", "u2", "i8", "b1"):
        for names in ("x", "xy"):
            yield safetensors_io.encode(dict.fromkeys(names, ARRAY.astype(code)), format="pt")


def encode_layer(config: dict[str, object], **arrays: np.ndarray) -> bytes:
    named = {f"fc.{name}": array for name, array in arrays.items()}
    return safetensors_io.encode(named, quantization_config=json.dumps(config))


def make_words(*shape: int) -> np.ndarray:
    return np.full(shape, 0x01234567, "i4")


def make_modelslim(n: int) -> Iterator[bytes]:
    def encode(quant_type: str, shape: tuple[int, int], **arrays: np.ndarray) -> bytes:
        description: dict[str, object] = {"quant_method": "ascend", "version": "1.0.0"}
        description["fc.weight"] = quant_type
        return encode_layer(description, weight=np.ones(shape, "i1"), **arrays)

    one, two = np.ones((n, 1), "f4"), np.ones((n, 2), "f4")
    for deq_scale in (one[:, 0], one[:, 0].view("i4").astype("i8")):
        yield encode(
            "W8A8",
            (n, 32),
            input_scale=np.ones(1, "f2"),
            input_offset=np.ones(1, "f2"),
            deq_scale=deq_scale,
            quant_bias=make_words(n),
        )
    yield encode("W8A16", (n, 32), weight_scale=two, weight_offset=two)
    yield encode("W4A16", (n, 16), weight_scale=one, weight_offset=one)
    yield encode(
        "W4A8_DYNAMIC",
        (n // 2, 32),
        weight_scale=one,
        weight_offset=0 * one,
        weight_scale_second=two,
        weight_offset_second=0 * two,
    )


def make_checkpoint() -> Iterator[bytes]:
    """Layers of 32 inputs in two groups, with 8 outputs or none."""
    groups = np.arange(32, dtype="i4") % 2
    for n in (8, 0):
        yield from make_modelslim(n)
        scales = np.ones((2, n), "f2")
        yield encode_layer(
            {"quant_method": "exl2"},
            q_weight=make_words(4, n),
            q_groups=np.array([6, 0, 2, 3], "i2"),
            q_scale=make_words(2, n // 8),
            q_scale_max=np.ones(2, "f2"),
            q_invperm=np.arange(32, dtype="i4")[::-1],
        )
        yield encode_layer(
            {"quant_method": "awq", "bits": 4, "group_size": 16, "version": "gemm"},
            qweight=make_words(32, n // 8),
            qzeros=make_words(2, n // 8),
            scales=scales,
        )
        for bits in (2, 3, 4, 8):
            yield encode_layer(
                {"bits": bits, "group_size": 16, "sym": True, "dynamic": {"fc": {}}},
                qweight=make_words(bits, n),
                qzeros=make_words(2, -(-n * bits // 32)),
                scales=scales,
                **({"g_idx": groups} if bits % 4 else {}),
            )
        for bits, words in ((3, 4), (4, 4), (7, 7), (8, 8)):
            schemes = {
                "a": {"targets": ["Linear"], "weights": {"num_bits": bits, "group_size": 16}}
            }
            config: dict[str, object] = {
                "quant_method": "compressed-tensors",
                "format": "pack-quantized",
                "config_groups": {**schemes, "b": {"weights": {"strategy": "tensor"}}},
            }
            yield encode_layer(
                config,
                weight_packed=make_words(n, words),
                weight_shape=np.array([n, 32], "i8"),
                weight_scale=scales.T,
                weight_zero_point=make_words(-(-n * bits // 32), 2),
                weight_g_idx=groups,
            )
        yield encode_layer(
            config,
            weight=np.ones((n, 32), "i1"),
            weight_scale=np.ones(1, "f4"),
            weight_zero_point=np.ones(1, "i1"),
        )


SEEDS = {
    "npy": make_npy,
    "npz": make_npz,
    "safetensors": make_safetensors,
    "checkpoint": make_checkpoint,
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
