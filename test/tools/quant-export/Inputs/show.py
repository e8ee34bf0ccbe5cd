"""Prints the tensors in .npz files: integers in full, floats as the mean of each channel."""

import sys

import numpy as np

for path in sys.argv[1:]:
    for name, value in np.load(path).items():
        summary = value if value.dtype.kind == "i" else value.mean((2, 3), dtype=float).round(1)
        print(name, value.dtype, value.shape, summary.tolist())
