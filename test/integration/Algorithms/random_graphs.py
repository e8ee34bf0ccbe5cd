"""Rescales seeded networks, and compares their float results.

Usage: random_graphs.py FIRST_SEED COUNT
"""

from pathlib import Path

from support.metrics import assert_close
from support.random_graphs import write_graph
from support.seeded import seeds_from_arguments
from support.tools import run, run_ours

PASSES = [
    "--quant-equalize",
    "--quant-smooth=calibration=x.npz",
    "--quant-awq=scheme=W4A16 calibration=x.npz",
]

seeds, changed = seeds_from_arguments(), 0
for seed in seeds:
    x = write_graph(seed)
    run("quant-opt", "model.mlir", "--quant-prepare", *PASSES, "-o", "scaled.mlir")
    changed += "qgraph.rescaled" in Path("scaled.mlir").read_text()
    results = (run_ours(model, [x], "--threads=1") for model in ("scaled.mlir", "model.mlir"))
    assert_close(*results, f"seed {seed}")
assert changed >= len(seeds) / 7, f"only {changed} networks were rescaled"
