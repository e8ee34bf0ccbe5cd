"""Checks that each output of the identity is its input."""

import numpy as np
from numpy.testing import assert_array_equal

from support import safetensors_io

for name in ("longer", "extra", "scalars", "empty"):
    assert_array_equal(np.load(f"{name}.npz")["output0"], np.load(f"{name}.npy"), strict=True)
assert_array_equal(safetensors_io.load("named.safetensors", "first"), np.load("named.npz")["ids"])
assert_array_equal(
    safetensors_io.load("named.safetensors", "output1"), np.load("named.npz")["mask"]
)
assert_array_equal(np.load("results/sample0000.npz")["output0"], np.load("ragged/a.npy"))
assert_array_equal(np.load("results/sample0001.npz")["output0"], np.load("ragged/b.npy"))
