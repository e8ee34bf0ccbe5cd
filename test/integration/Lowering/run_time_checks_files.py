"""Writes indices inside and outside a table of three, and sizes that disagree."""

import numpy as np

for name, index in {"good": 0, "past": 3, "far": 2**40, "negative": -1}.items():
    np.save(f"{name}.npy", np.int64([2, index]))
np.savez("sizes.npz", np.ones(3, np.float32), np.ones(4, np.float32))
