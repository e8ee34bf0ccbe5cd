"""Fails unless two .npz files agree to 1e-4 of the largest expected value: ACTUAL EXPECTED."""

import sys

import numpy as np

actual, expected = (dict(np.load(path)) for path in sys.argv[1:])
assert list(actual) == list(expected), (list(actual), list(expected))
for name, value in expected.items():
    assert actual[name].shape == value.shape, (name, actual[name].shape, value.shape)
    error = np.abs(actual[name] - value).max() / np.abs(value).max()
    assert error <= 1e-4, f"{name} is off by {error:.1e} of its largest value"
