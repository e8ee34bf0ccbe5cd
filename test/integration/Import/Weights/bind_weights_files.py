"""Writes the weights of model.mlir in several formats, and with each fault."""

from pathlib import Path

import numpy as np

from support import safetensors_io
from support.seeded import random

# Eighths are exact in every float type, and so are their sums of products in f32.
x, w, b = (np.float32(random.integers(-8, 9, shape) / 8) for shape in [(2, 16), (16, 8), (8,)])
W, B = "fc.weight", "fc.bias"
for folder in ["shards", "twice", "empty"]:
    Path(folder).mkdir()

shard = safetensors_io.encode({W: safetensors_io.to_bf16(w)})
Path("shards/a.safetensors").write_bytes(shard)
Path("shards/config.json").write_text("{}")
Path("cut.safetensors").write_bytes(shard[:-1])

np.save("x.npy", x)
np.savez_compressed("odd", **{W: np.asfortranarray(w.astype(">f8")), B: np.float16(b)})
np.savez("types", arg0=[-1, 7], arg1=[True, False, True], arg2=[200, 1], arg3=1.5, arg4=[])
for name, tensors in {
    "all": {"x": x, W: w, B: b},
    "plain": {W: w, B: b},
    "shards/b": {B: b},
    "twice/a": {B: b},
    "twice/b": {B: b},
    "unnamed": {"arg0": [1.0, 2.0]},
    "extra": {W: w, **{f"step{i}": i for i in range(7)}, "fc.bais": b},
    "shape": {W: w.T},
    "integer": {W: np.int8(w)},
    "prefix": {"model." + W: w, "model." + B: b},
    "layer": {"h.0." + W: w},
    "ambiguous": {"encoder." + W: w, "decoder." + W: w},
    "cache": {"cache": b},
    "nan": {W: w, B: b * np.nan},
}.items():
    np.savez(name, **tensors)
