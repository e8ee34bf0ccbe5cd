"""Holds the CPU's attention on codes to NumPy's floats, and to the layers that it stands for."""

from pathlib import Path

import numpy as np

from support.metrics import sqnr
from support.tools import run, run_ours

random = np.random.default_rng(0)
q, k, v = (random.normal(size=(2, rows, 24)).astype(np.float32) for rows in (70, 205, 205))
q /= 3
powers = np.exp(q @ k.swapaxes(1, 2))
exact = powers / powers.sum(-1, keepdims=True) @ v
Path("samples").mkdir()
np.savez("samples/0.npz", q, k, v)


def compute(path, *flags):
    run("quant-opt", "model.mlir", *flags, "-o", path)
    return run_ours(Path(path), [q, k, v])[0].reshape(exact.shape)


STATIC, DYNAMIC = "--quantize=calibration=samples algorithms=none", "--quantize=scheme=W8A8_DYNAMIC"
LINALG = "--quant-lower=target=linalg"
layers = compute("layers.mlir", STATIC, LINALG)
assert 25 < sqnr(layers, exact) < 45
assert sqnr(compute("static.mlir", STATIC), layers) > 60
print("static specs: as the three layers")
assert 33 < sqnr(compute("dynamic.mlir", DYNAMIC), exact) < 50
print("kernel specs: rounded")
assert sqnr(compute("float.mlir", "--quantize=recipe=float.yaml"), exact) > 100
print("kept float: exact")
assert sqnr(compute("linalg.mlir", DYNAMIC, LINALG), exact) > 100
print("linalg: exact")
