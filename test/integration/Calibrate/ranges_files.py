"""Writes samples from -3 to 2.5, the same with infinities, and zeros."""

import numpy as np

samples = np.ones((3, 19), np.float32)
samples[0, 18], samples[1, 3], samples[2, 7] = -3, 2.5, 0.5
np.save("samples.npy", samples)
samples[1, 0], samples[2, 17] = np.inf, -np.inf
np.save("infinite.npy", samples)
np.save("zeros.npy", np.zeros_like(samples))
