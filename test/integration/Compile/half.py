"""Computes the conversions of net.mlir in NumPy, and holds quant-run to them.

It leaves the inputs in in.bin and the results in expected.bin, for the compiled library.
"""

from pathlib import Path

import numpy as np

from support.tools import run_ours

np.seterr(all="ignore")


def from_bf16(bits):
    return (bits.astype("u4") << 16).view("f4").astype("f8")


def to_bf16(x):
    unit = 2.0 ** (np.maximum(np.frexp(x)[1], -125) - 8)
    return ((np.rint(x / unit) * unit).astype("f4").view("u4") >> 16).astype("u2")


# Every tie between two numbers of either type, and the doubles beside it.
steps = np.arange(0x7F81, dtype="u2")
numbers = [
    np.append(steps[:0x7C00].view("f2"), np.float64(2**16)),
    np.minimum(from_bf16(steps), 2.0**128),
]
ties = np.concatenate([(each[1:] + each[:-1]) / 2 for each in numbers])
x = np.concatenate([ties, np.nextafter(ties, 0), np.nextafter(ties, np.inf), [0, 1e-300, 1e300]])
x = np.concatenate([x, -x])
bits = np.arange(2**16).astype("u2")
bits = np.resize(bits[~np.isnan(bits.view("f2"))], len(x))
h, b = bits.view("f2").astype("f8"), from_bf16(bits)
expected = [x.astype("f2"), to_bf16(x), (h * h).astype("f2"), to_bf16(b * b), (h + x).astype("f2")]
expected = [array.view("i2") for array in [*expected, to_bf16(bits.view("i2").astype("f8"))]]

Path("in.bin").write_bytes(np.int64(len(x)).tobytes() + x.tobytes() + bits.tobytes())
np.concatenate(expected).tofile("expected.bin")
for actual, wanted in zip(run_ours("net.mlir", [x, bits.view("i2")]), expected, strict=True):
    np.testing.assert_array_equal(actual, wanted)
