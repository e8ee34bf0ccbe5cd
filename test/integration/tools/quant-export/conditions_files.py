"""Writes inputs of 1, 6 and 7 rows."""

import numpy as np

for rows in (1, 6, 7):
    np.save(f"{rows}.npy", np.ones((rows, 8), np.float32))
