"""Checks seeded random networks at every stage against stock MLIR.

Usage: random_graphs.py FIRST_SEED COUNT
"""

import numpy as np

from support.metrics import assert_close, total_sqnr
from support.random_graphs import write_graph
from support.seeded import seeds_from_arguments
from support.tools import quantize, run, run_ours
from support.upstream import run_upstream


def check(seed: int) -> None:
    x = write_graph(seed)
    expected = run_upstream("model.mlir", [x])
    assert_close(run_ours("model.mlir", [x]), expected, f"float, seed {seed}")

    run("quant-opt", "model.mlir", "--quant-prepare", "-o", "prepared.mlir")
    assert_close(run_upstream("prepared.mlir", [x]), expected, f"prepared, seed {seed}")

    annotate = "--quant-annotate=recipe=recipe.yaml"
    once = run("quant-opt", "model.mlir", "--quant-prepare", annotate)
    assert run("quant-opt", annotate, stdin=once) == once, f"annotating twice, seed {seed}"

    quantize("recipe=recipe.yaml calibration=x.npz")
    ours = run_ours("out.mlir", [x], "--threads=1")
    assert total_sqnr(ours, expected) > 15, f"int8 against float, seed {seed}"
    # Kernels sum exactly and Q/DQ form sums floats, so a tie may round apart.
    assert total_sqnr(ours, run_upstream("out.mlir", [x])) > 45, f"Q/DQ form, seed {seed}"

    stage = ["--quant-fuse", "--quant-lower"][seed // 4 % 2]
    cleanup = ["--canonicalize", "--cse"]
    run("quant-opt", "out.mlir", *cleanup, stage, *cleanup, "--emit-bytecode", "-o", "late.mlirbc")
    for late, early in zip(run_ours("late.mlirbc", [x], "--threads=3"), ours, strict=True):
        np.testing.assert_array_equal(late, early, err_msg=f"after {stage}, seed {seed}")


for seed in seeds_from_arguments():
    check(seed)
