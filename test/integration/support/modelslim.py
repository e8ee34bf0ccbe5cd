"""Folders in ModelSlim's format, and the arithmetic that its manual gives them."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from support import safetensors_io
from support.seeded import normal, random


@dataclass
class Stored:
    quant_type: str
    tensors: dict[str, np.ndarray]
    apply: Callable[[np.ndarray], np.ndarray]


def make_float(n, k):
    weight = normal(n, k)
    return Stored("FLOAT", {"weight": weight}, lambda x: x @ weight.T)


def make_static(n, k, bias=None, offset=-19, step=0.021, as_bits=True):
    """`bias` is "stored" if it also has a float tensor, or else "folded"."""
    codes = random.integers(-128, 128, (n, k))
    input_scale = np.full(1, step, "f2" if as_bits else "f4")
    deq_scale = input_scale * random.uniform(0.001, 0.01, n).astype("f")
    real_bias = normal(n) * bool(bias)
    quant_bias = np.rint(real_bias / deq_scale - codes.sum(1) * offset).astype("i4")
    tensors = {
        "weight": codes.astype("i1"),
        "input_scale": input_scale,
        "input_offset": np.full(1, offset, input_scale.dtype),
        "deq_scale": deq_scale.view("i4").astype("i8") if as_bits else deq_scale,
        "quant_bias": quant_bias,
        **({"bias": real_bias} if bias == "stored" else {}),
    }

    def apply(x):
        rounded = np.rint(x / input_scale.astype("d") + offset).clip(-128, 127)
        return (rounded @ codes.T + quant_bias).astype("f") * deq_scale

    return Stored("W8A8", tensors, apply)


def round_by_token(x):
    scales = np.abs(x).max(1, keepdims=True) / np.float32(127)
    return np.rint(x / scales) * scales


def make_scaled(quant_type, n, k, groups=1, pair_axis=None, twice=False):
    """`pair_axis` is the one along which two codes share a byte."""
    limit, is_dynamic = 2 ** (int(quant_type[1]) - 1), "DYNAMIC" in quant_type
    stored = codes = random.integers(-limit, limit, (n, k))
    if pair_axis is not None:
        pairs = np.moveaxis(codes, pair_axis, 0)
        stored = np.moveaxis(pairs[0::2] & 15 | pairs[1::2] << 4, 0, pair_axis)
    scales = random.uniform(0.01, 0.1, (n, groups)).astype("f")
    offsets = random.integers(-limit, limit, (n, groups)).astype("f") * (not is_dynamic)
    tensors = {"weight": stored.astype("i1"), "weight_scale": scales, "weight_offset": offsets}
    if twice:
        first = random.uniform(0.5, 2, (n, 1)).astype("f")
        tensors |= {"weight_scale_second": scales, "weight_offset_second": offsets}
        tensors |= {"weight_scale": first, "weight_offset": 0 * first, "scale_bias": first}
        scales = scales * first
    weight = (codes - offsets.repeat(k // groups, 1)) * scales.repeat(k // groups, 1)
    return Stored(
        quant_type, tensors, lambda x: (round_by_token(x) if is_dynamic else x) @ weight.T
    )


def write_checkpoint(path, layers, shards=1, **description):
    folder = Path(path)
    folder.mkdir()
    tensors, types = {}, {"version": "1.0.0", "metadata": {}}
    for prefix, layer in layers.items():
        for name, tensor in layer.tensors.items():
            tensors[f"{prefix}.{name}"] = tensor
            types[f"{prefix}.{name}"] = "FLOAT" if name == "bias" else layer.quant_type
    (folder / "quant_model_description.json").write_text(json.dumps(types | description))
    files = {}
    for shard in range(shards):
        suffix = f"-{shard + 1:05}-of-{shards:05}" if shards > 1 else ""
        part = dict(list(tensors.items())[shard::shards])
        file = folder / f"quant_model_weights{suffix}.safetensors"
        safetensors_io.save(file, part)
        files |= dict.fromkeys(part, file.name)
    if shards > 1:
        index = folder / "quant_model_weights.safetensors.index.json"
        index.write_text(json.dumps({"weight_map": files}))
