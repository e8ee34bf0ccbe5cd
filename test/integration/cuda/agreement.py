"""Holds target=cuda to the CPU on seeded random kernels and networks.

Usage: agreement.py FOLDER FIRST_SEED COUNT
"""

import sys
from pathlib import Path

import numpy as np

from support.graph_builder import Graph
from support.random_graphs import SETTINGS, sqnr
from support.random_kernels import Kernels
from support.upstream import assert_close, run, run_ours


def run_both(model, inputs, folder):
    return [run_ours(model, "main", inputs, folder, f"--target={t}") for t in ("cuda", "cpu")]


def check(seed, folder):
    model, quantized, recipe = (folder / name for name in ("model.mlir", "q.mlir", "recipe.yaml"))
    kernels = Kernels(seed)
    model.write_text(kernels.build())
    for index, pair in enumerate(zip(*run_both(model, kernels.inputs, folder), strict=True)):
        np.testing.assert_array_equal(*pair, f"kernels, seed {seed}, result {index}")

    text, x = Graph(seed).build()
    model.write_text(text)
    assert_close(*run_both(model, [x], folder), f"float, seed {seed}")
    recipe.write_text(f"version: 1\n{SETTINGS[seed % len(SETTINGS)]}\n")
    quantize = f"--quantize=recipe={recipe} calibration={folder}/in.npz"
    run("quant-opt", model, quantize, "-o", quantized)
    # Float sums between the layers have another order, so a tie may round apart.
    assert sqnr(*run_both(quantized, [x], folder)) > 45, f"quantized, seed {seed}"


def main():
    folder, first, count = Path(sys.argv[1]), int(sys.argv[2]), int(sys.argv[3])
    folder.mkdir(exist_ok=True)
    for seed in range(first, first + count):
        check(seed, folder)
    print(count, "seeds agree")


if __name__ == "__main__":
    main()
