"""Calibrates a decoder on samples with and without its cache."""

from pathlib import Path

import numpy as np

from support.ir import constant, tensor_type
from support.seeded import normal
from support.tools import measure_megabytes, quantize, run

weights = [constant(normal(32, 32)) for _ in range(3)]


def write_decoder(capacity):
    """The second layer reads the cache, and the third reads it again."""
    cache, new = tensor_type((capacity, 32)), tensor_type((32, 32))
    product = f"{new}, tensor<32x32xf32>) outs(%zeros : {new}) -> {new}"
    Path("model.mlir").write_text(f"""
    func.func @main(%x: {new} {{qgraph.name = "x"}}, %past: {cache} {{qgraph.name = "past"}},
                    %y: {new} {{qgraph.name = "y"}}) -> ({new}, {cache} {{qgraph.aliases = 1}}) {{
      %zeros = arith.constant dense<0.0> : {new}
      %w0 = {weights[0]}
      %w1 = {weights[1]}
      %w2 = {weights[2]}
      %0 = linalg.matmul ins(%x, %w0 : {product}
      %present = tensor.insert_slice %0 into %past[4, 0] [32, 32] [1, 1] : {new} into {cache}
      %first = tensor.extract_slice %present[0, 0] [32, 32] [1, 1] : {cache} to {new}
      %1 = linalg.matmul ins(%first, %w1 : {product}
      %later = tensor.extract_slice %present[8, 0] [32, 32] [1, 1] : {cache} to {new}
      %2 = arith.addf %1, %later : {new}
      %3 = arith.addf %2, %y : {new}
      %4 = linalg.matmul ins(%3, %w2 : {product}
      return %4, %present : {new}, {cache}
    }}""")


def check_same_results() -> None:
    """One file holds a cache of zeros, and the others hold none."""
    x, y = normal(8, 32, 32), normal(8, 32, 32)
    np.savez("full.npz", x=x, y=y, past=np.zeros((8, 64, 32), "f"))
    np.savez("lean.npz", x=x, y=y)
    Path("arrays").mkdir()
    np.save("arrays/x.npy", x)
    np.save("arrays/y.npy", y)
    write_decoder(64)
    for scheme in ("W8A8", "W4A16 group-size=32"):
        results = set()
        for samples in ("full.npz", "lean.npz", "arrays"):
            quantize(f"scheme={scheme} calibration={samples}")
            run("quant-run", "out.mlir", f"--input={samples}", "--output=out.npz")
            results.add((Path("out.mlir").read_bytes(), Path("out.npz").read_bytes()))
        assert len(results) == 1, scheme


def check_memory() -> None:
    """The larger cache has 512 MB."""
    passes = ["--quant-prepare", "--quant-annotate=scheme=A8W4"]
    passes += [f"--quant-{name}=calibration=lean.npz" for name in ("gptq", "calibrate")]
    small = measure_megabytes("quant-opt", "model.mlir", *passes, "-o", "out.mlir")
    write_decoder(1 << 22)
    large = measure_megabytes("quant-opt", "model.mlir", *passes, "-o", "out.mlir")
    assert large < small + 200, (small, large)


check_same_results()
check_memory()
