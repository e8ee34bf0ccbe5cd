"""Checks seeded random networks at every stage against stock MLIR.

Usage: random_graphs.py FOLDER FIRST_SEED COUNT
"""

import sys
from pathlib import Path

import numpy as np

from support.graph_builder import Graph
from support.upstream import assert_close, run, run_ours, run_upstream

SETTINGS = [
    "scheme: W8A8",
    "granularity: tensor\nsigned: false",
    "scheme: A16W8",
    "scheme: W8A8_DYNAMIC",
    "symmetric: true",
    "scheme: A16W8\nsigned: false\nrules: [{kind: 'conv*', scheme: W8A8}]",
    "rules: [{kind: '*', force: true}]",
]


def sqnr(actual, expected):
    actual, expected = np.concatenate(actual), np.concatenate(expected)
    return 10 * np.log10((np.sum(expected**2) + 1e-20) / (np.sum((actual - expected) ** 2) + 1e-30))


def check(seed, folder):
    text, x = Graph(seed).build()
    model, quantized, other = (folder / f"{name}.mlir" for name in ("model", "quantized", "other"))
    model.write_text(text)
    expected = run_upstream(model, "main", [x])
    assert_close(run_ours(model, "main", [x], folder), expected, f"float, seed {seed}")

    run("quant-opt", model, "--quant-prepare", "-o", other)
    assert_close(run_upstream(other, "main", [x]), expected, f"prepared, seed {seed}")

    recipe = folder / "recipe.yaml"
    recipe.write_text(f"version: 1\n{SETTINGS[seed % len(SETTINGS)]}\n")
    annotate = f"--quant-annotate=recipe={recipe}"
    once = run("quant-opt", model, "--quant-prepare", annotate)
    assert run("quant-opt", annotate, stdin=once) == once, f"annotating twice, seed {seed}"

    run(
        "quant-opt",
        model,
        f"--quantize=recipe={recipe} calibration={folder}/in.npz",
        "-o",
        quantized,
    )
    ours = run_ours(quantized, "main", [x], folder, "--threads=1")
    assert sqnr(ours, expected) > 15, f"int8 against float, seed {seed}"
    # Kernels sum exactly and Q/DQ form sums floats, so a tie may round apart.
    assert sqnr(ours, run_upstream(quantized, "main", [x])) > 45, f"Q/DQ form, seed {seed}"

    stage = ["--quant-fuse", "--quant-lower"][seed // 4 % 2]
    cleanup = ["--canonicalize", "--cse"]
    run("quant-opt", quantized, *cleanup, stage, *cleanup, "--emit-bytecode", "-o", other)
    for a, b in zip(run_ours(other, "main", [x], folder, "--threads=3"), ours, strict=True):
        np.testing.assert_array_equal(a, b, err_msg=f"after {stage}, seed {seed}")


def main():
    folder, first, count = Path(sys.argv[1]), int(sys.argv[2]), int(sys.argv[3])
    folder.mkdir(exist_ok=True)
    for seed in range(first, first + count):
        check(seed, folder)
    print(count, "graphs agree")


if __name__ == "__main__":
    main()
