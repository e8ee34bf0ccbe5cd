"""Runs the slices of model.mlir beside NumPy's."""

import numpy as np

from support.metrics import assert_close
from support.tools import run_ours

fixed, free = np.arange(24, dtype="f").reshape(2, 4, 3), np.arange(20, dtype="f").reshape(4, 5)
corner = free[:2, :2]
results = run_ours("model.mlir", [fixed, free, np.zeros(2, "f")])
assert_close(results, [x.ravel() for x in (fixed[:, :2], corner, corner @ corner)], "slices")
