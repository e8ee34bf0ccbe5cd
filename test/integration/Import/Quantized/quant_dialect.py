"""Holds each function of model.mlir to results that are worked out from the casts' definitions."""

import numpy as np

from support.tools import run


def call(entry, *inputs):
    np.savez("in.npz", *inputs)
    flags = [f"--entry={entry}", "--output=out.npz"] + ["--input=in.npz"] * len(inputs)
    run("quant-run", "model.mlir", *flags)
    return np.load("out.npz")["output0"].tolist()


# Ties go to even before the zero point is added, and both ends saturate.
x = np.float32([0.25, 0.75, 0.45, -1e9, 1e30])
assert call("round_trip", x) == [0, 1, 0.5, -50.5, 77]
assert call("linear", np.int8([[1, 3], [127, -128]])) == [[-11, -1], [127, 127]]
assert call("stored") == [-48.5, 50]
