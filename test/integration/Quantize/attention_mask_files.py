"""Writes samples of attention under a causal mask, with three values for what it hides."""

import numpy as np

q, k, v = np.random.default_rng(0).uniform(-1, 1, (3, 8, 4, 4)).astype("f")
for name, value in {"infinite": -np.inf, "lowest": np.finfo("f").min, "large": -65535}.items():
    np.savez(name, q, k, v, np.triu(np.full(q.shape, value, "f"), 1))
