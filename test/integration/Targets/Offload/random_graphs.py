"""Runs seeded networks on the double of each vendor's SDK, with the CPU as the fallback.

Usage: random_graphs.py FIRST_SEED COUNT
"""

from support.devices import run_on
from support.metrics import total_sqnr
from support.random_graphs import write_graph
from support.seeded import seeds_from_arguments
from support.tools import quantize

seeds, offloaded = seeds_from_arguments(), 0
for seed in seeds:
    x = write_graph(seed)
    for target in ("ascend", "xpu"):
        quantize(f"target={target} fallback=cpu recipe=recipe.yaml calibration=x.npz")
        results, products, _ = run_on(target, "out.mlir", [x], "--fallback=cpu")
        offloaded += bool(products)
        # A few codes may flip, each by 2^-8 of the range.
        assert total_sqnr(results, run_on("cpu", "out.mlir", [x])[0]) > 35, (target, seed)
assert offloaded >= len(seeds) * 0.4, f"only {offloaded} runs reached a device"
