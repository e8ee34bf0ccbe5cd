"""Simulates the toy NPU's integers in NumPy, and compares npu.npy and cpu.npy with them.

Usage: toy_compiler.py MODEL
"""

import ast
import re
import sys
from pathlib import Path

import numpy as np

constants = re.findall(r"dense<(.*?)>", Path(sys.argv[1]).read_text(), re.DOTALL)
w, b = (np.float32(ast.literal_eval(text)) for text in constants)
x = np.load("x.npy")


def exponent(*tensors, axis=None):
    peak = np.abs(np.concatenate(tensors)).max(axis=axis)
    return np.ceil(np.log2(peak / 127)).astype(int)


def encode(values, e):
    return np.clip(np.floor(values / 2.0**e + 0.5), -127, 127).astype(int)


def rescale(sums, source, target):
    shift = target - source + 8
    return np.clip(((sums << 8) + (1 << shift - 1)) >> shift, -127, 127)


def dense(codes, e):
    """The integer sums, and the exponent of each channel's."""
    ew = exponent(w, axis=1)
    weight = np.rint(w / 2.0 ** ew[:, None]).astype(int)
    return codes @ weight.T + np.rint(b / 2.0 ** (e + ew)).astype(int), e + ew


first = x @ w.T + b
leaky = np.maximum(first, first / 8)
second = leaky @ w.T + b
e0, e1, e2, e3 = exponent(x), exponent(first), exponent(leaky, second), exponent(leaky + second)

q1 = rescale(*dense(encode(x, e0), e0), e1) * 2.0**e1
q2 = encode(np.maximum(q1, q1 / 8), e2)
q3 = rescale(q2 + rescale(*dense(q2, e2), e2), e2, e3)
sums, e = dense(q3, e3)
for name in ["npu.npy", "cpu.npy"]:
    np.testing.assert_array_equal(np.rint(np.log(np.load(name).astype(float)) / 2.0**e), sums)
