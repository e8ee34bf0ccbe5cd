"""Writes the arrays `ids` and `mask` under each naming, and with each mistake."""

from pathlib import Path

import numpy as np

from support import safetensors_io

ids, mask = np.array([[7, 300]]), np.array([[1, 0]])
np.savez("names.npz", mask=mask.astype(bool), unused=["text"], ids=ids.astype(np.uint16))
np.savez("order.npz", z=ids, a=mask)
np.savez("mixed.npz", ids, mask=mask)
safetensors_io.save("numbered.safetensors", {"input10": mask, "input9": ids})
Path("arguments").mkdir()
np.save("arguments/ids.npy", ids)
np.save("arguments/mask.npy", mask)

np.savez("missing.npz", ids=ids)
np.savez("other.npz", ids=ids, labels=mask)
np.savez("uneven.npz", ids=np.tile(ids, (2, 1)), mask=mask)
np.savez("range.npz", ids=[[0, 2**31]], mask=mask)
