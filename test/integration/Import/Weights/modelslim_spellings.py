"""Binds a ModelSlim checkpoint to graph.mlir, and runs it beside NumPy."""

import numpy as np

from support.modelslim import make_static, write_checkpoint
from support.seeded import normal
from support.tools import run_ours
from support.weights import bind

late, constant = make_static(8, 8, "stored"), make_static(8, 8, "stored")
sliced, chained = make_static(16, 8, "folded"), make_static(8, 8)
write_checkpoint(
    "model", {"late": late, "constant": constant, "sliced": sliced, "chained": chained}
)
bind("graph.mlir", "model", "q.mlir")
x = normal(5, 8)
expected = [late.apply(x), constant.apply(x), chained.apply(sliced.apply(x)[:, 4:12])]
for target in ["cpu", "linalg"]:
    results = run_ours("q.mlir", [x], f"--target={target}")
    for ours, wanted in zip(results, expected, strict=True):
        np.testing.assert_allclose(ours, wanted.ravel(), rtol=0, atol=2e-6, err_msg=target)
