"""Writes two shards of samples, their union, and a sample for each side of a branch."""

import numpy as np

from support.seeded import random

a = random.standard_normal((20, 100), np.float32) / 37
b = random.standard_normal((30, 100), np.float32) + 1
a[0, :2] = 0, -0.0
np.save("a.npy", a)
np.save("b.npy", b)
np.save("all.npy", np.concatenate([a, b]))
np.save("plus.npy", np.float32([[1]]))
np.save("minus.npy", np.float32([[-1]]))
