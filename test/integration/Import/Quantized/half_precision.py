"""Runs each function of f16.mlir or bf16.mlir beside NumPy.

Usage: half_precision.py f16|bf16
"""

import sys

import numpy as np

from support.seeded import random
from support.tools import run

kind = sys.argv[1]


def sample(*shape):
    """Values that both types hold exactly."""
    return np.float32(random.integers(-100, 100, shape) / 32)


def check(entry, inputs, expected):
    np.savez(f"{entry}.npz", *inputs)
    flags = [f"--entry={entry}", f"--input={entry}.npz", "--output=out.npz"]
    run("quant-run", f"{kind}.mlir", *flags)
    # The result is rounded once.
    rounding = 2.0**-11 if kind == "f16" else 2.0**-8
    np.testing.assert_allclose(np.load("out.npz")["output0"], expected, rtol=rounding)


w = np.array([[1.5, -2], [0.25, 3]])
x = sample(50, 2)
check("network", [x], np.maximum(x @ w * [0.75, 3], 0) @ w)

x = sample(1, 2, 2, 2)
padded = np.pad(x[0], [(1, 0), (1, 0), (0, 0)])
kernel = np.arange(1, 9).reshape(2, 2, 2)
sums = [np.sum(padded[i : i + 2, j : j + 2] * kernel) for i in (0, 1) for j in (0, 1)]
check("tosa", [x], np.mean([*sums[:2], *np.maximum(sums[:2], sums[2:])]) + 0.5)

start, cache, table = sample(1, 2), sample(3, 2), sample(3, 2)
first = start[0] @ w + table[0]
check("decode", [start, cache, table], [first, first @ w + table[1], cache[2]])
