"""Writes an index that is out of range, and sizes that disagree."""

import numpy as np

np.savez("id.npz", ids=[0, 3], other_ids=np.ones(2))
np.savez("sizes.npz", ids=[0, 1], other_ids=np.ones(3))
