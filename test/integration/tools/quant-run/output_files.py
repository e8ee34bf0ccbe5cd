"""Writes samples that are stacked in each way."""

from pathlib import Path

import numpy as np

x = np.arange(18, dtype=np.float32)
np.save("longer.npy", x.reshape(6, 3))
np.save("extra.npy", x.reshape(3, 2, 3))
np.save("scalars.npy", x)
np.save("empty.npy", np.zeros((0, 3), np.float32))
np.save("nan.npy", np.where(x == 17, np.nan, x).reshape(6, 3))
np.save("wide.npy", np.arange(2000.0).reshape(2, 1000))
np.savez("named.npz", ids=[[1, 2], [3, 4], [5, 6]], mask=[[2**60, 0], [0, 1], [1, 1]])
Path("ragged").mkdir()
np.save("ragged/b.npy", x[None, :5])
np.save("ragged/a.npy", x[None, :2])
