"""Holds target=cuda to the CPU on seeded random kernels and networks.

Usage: agreement.py FIRST_SEED COUNT
"""

from pathlib import Path

import numpy as np

from support.metrics import assert_close, total_sqnr
from support.random_graphs import write_graph
from support.random_kernels import Kernels
from support.seeded import seeds_from_arguments
from support.tools import quantize, run_ours


def run_both(model, inputs):
    return [run_ours(model, inputs, f"--target={target}") for target in ("cuda", "cpu")]


for seed in seeds_from_arguments():
    kernels = Kernels(seed)
    Path("model.mlir").write_text(kernels.build())
    for index, pair in enumerate(zip(*run_both("model.mlir", kernels.inputs), strict=True)):
        np.testing.assert_array_equal(*pair, f"kernels, seed {seed}, result {index}")

    x = write_graph(seed)
    assert_close(*run_both("model.mlir", [x]), f"float, seed {seed}")
    quantize("recipe=recipe.yaml calibration=x.npz")
    # Float sums between the layers have another order, so a tie may round apart.
    assert total_sqnr(*run_both("out.mlir", [x])) > 45, f"quantized, seed {seed}"
