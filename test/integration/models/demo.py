"""Compares the demo's logits with PyTorch's.

Usage: demo.py RESULTS RELATIVE_ERROR
"""

import sys

import numpy as np

actual, expected = np.load(sys.argv[1])["output0"], np.load("expected.npz")["output0"]
assert actual.shape == expected.shape
error = np.abs(actual - expected).max() / np.abs(expected).max()
assert error <= float(sys.argv[2]), error
assert (actual.argmax(1) == expected.argmax(1)).all()
