"""Writes good and bad files of samples."""

from pathlib import Path

import numpy as np

np.save("ones.npy", np.ones((3, 2), np.float32))
np.save("empty.npy", np.ones((0, 2), np.float32))
np.save("shape.npy", np.ones((3, 5), np.float32))
np.save("nan.npy", np.float32([[1, 1], [1, np.nan]]))
np.save("negative.npy", np.float32([[9, 9], [-1, 2]]))
Path("cut.npy").write_bytes(Path("ones.npy").read_bytes()[:-1])
