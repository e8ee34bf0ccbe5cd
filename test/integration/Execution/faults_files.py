"""Writes an input that breaks each function of m.mlir."""

import numpy as np

np.save("4x5.npy", np.ones((4, 5), np.float32))
np.save("image.npy", np.ones((1, 1, 5, 1), np.float32))
np.save("huge.npy", np.int64(2**60))
np.savez("pair.npz", np.ones((2, 5), np.float32), np.ones((2, 3), np.float32))
np.savez("zero.npz", np.int32([1]), np.int32([0]))
np.savez("lowest.npz", np.int32([-(2**31)]), np.int32([-1]))
