"""Writes the same samples at two sizes, a million times apart."""

import numpy as np

x = np.random.default_rng(0).uniform(-1, 1, (8, 4, 4)).astype("f")
np.save("large.npy", x * 1000)
np.save("small.npy", x / 1000)
