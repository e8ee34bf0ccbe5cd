"""Checks that target=linalg and the CPU runtime give the same bits on random kernels.

Usage: bits.py FIRST_SEED COUNT

The linalg code runs on stock mlir-opt and mlir-runner, and under quant-run.
"""

from pathlib import Path

import numpy as np

from support.random_kernels import Kernels
from support.seeded import seeds_from_arguments
from support.tools import run, run_ours
from support.upstream import run_upstream

for seed in seeds_from_arguments():
    kernels = Kernels(seed)
    Path("model.mlir").write_text(kernels.build())
    run("quant-opt", "model.mlir", "--quant-lower=target=linalg", "-o", "linalg.mlir")
    expected = run_upstream("linalg.mlir", kernels.inputs)
    assert expected, f"seed {seed} has no result"
    for target in ["cpu", "linalg"]:
        actual = run_ours("model.mlir", kernels.inputs, f"--target={target}")
        for index, (ours, theirs) in enumerate(zip(actual, expected, strict=True)):
            np.testing.assert_array_equal(ours, theirs, f"{target}, seed {seed}, result {index}")
