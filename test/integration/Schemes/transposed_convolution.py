"""Holds each channel of y.npy to NumPy's transposed convolution."""

import numpy as np

w = np.array([[[1, 2], [0.003, 0.001]], [[-1.5, 0.5], [0.002, -0.001]]])
expected = np.einsum("bci,cnk->bnik", np.load("x.npy"), w).reshape(1, 2, 6)
error = np.abs(np.load("y.npy") - expected).max(axis=2)
assert (error < 0.02 * np.abs(expected).max(axis=2)).all(), error
