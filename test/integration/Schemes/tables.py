"""Computes y.npy from x.npy and the ranges in ranges.mlir."""

import re
from pathlib import Path

import numpy as np


def silu(x):
    return x / (1 + np.exp(-x))


def round_to(x, low, high):
    scale = (np.float32(high) - np.float32(low)) / np.float32(255)
    zero_point = -128 - np.rint(np.float32(low) / scale)
    codes = np.clip(np.rint(x * (np.float32(1) / scale)) + zero_point, -128, 127)
    return np.float32(codes - zero_point) * scale


before, after = re.findall(r"range \[(\S+), (\S+)\]", Path("ranges.mlir").read_text())
assert -8 < float(before[0]) < -7 and float(before[1]) == 4, before
x, y = np.load("x.npy"), np.load("y.npy")
np.testing.assert_array_equal(y, round_to(silu(round_to(x, *before)), *after))
assert np.abs(y - silu(x)).max() < 0.04
