"""Checks that y.npy is close to the exact product, but not equal to it.

Usage: small_scales.py RELATIVE_ERROR
"""

import sys

import numpy as np

expected = np.load("x.npy") @ np.array([[1.27, 1.27e-9, 0], [-0.5, 0.3e-9, 0]])
error = np.abs(np.load("y.npy") - expected).max(axis=0)
assert (error <= float(sys.argv[1]) * np.abs(expected).max(axis=0)).all(), error
assert error[:2].all(), "nothing was rounded"
