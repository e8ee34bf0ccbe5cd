"""Quantizes model.mlir with the same samples in several formats."""

import json
from pathlib import Path

import numpy as np

from support.tools import run


def quantize(samples):
    option = f"--quantize=observer=moving_average calibration={samples} save-statistics=out.json"
    model = run("quant-opt", "model.mlir", option)
    return model, json.loads(Path("out.json").read_text())


x = np.random.default_rng(0).standard_normal((7, 2, 3), np.float32)
np.savez("clean.npz", x)
expected = quantize("clean.npz")
assert [site["batches"] for site in expected[1]["sites"]] == [7, 7]

np.savez_compressed("compressed.npz", x)
np.save("double.npy", x.astype("<f8"))
np.save("big.npy", x.astype(">f4"))
np.save("fortran.npy", np.asfortranarray(x))
np.savez_compressed("everything.npz", x.reshape(14, 3).astype(">f8", order="F"))
for name in ("compressed.npz", "double.npy", "big.npy", "fortran.npy", "everything.npz"):
    assert quantize(name) == expected, name
