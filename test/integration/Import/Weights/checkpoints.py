"""Binds each packed layer of a folder, whose file also holds the `expected` weight.

Usage: checkpoints.py FOLDER
"""

import sys
from pathlib import Path

import numpy as np

from support import safetensors_io
from support.metrics import assert_close
from support.tools import run, run_ours

files = sorted(Path(sys.argv[1]).glob("*.safetensors"))
for file in files:
    expected = safetensors_io.load(file, "expected")
    k, n = expected.shape
    x, w, y = (f"tensor<{a}x{b}xf32>" for a, b in [(3, k), (n, k), (3, n)])
    Path("model.mlir").write_text(f"""
      func.func @main(%x: {x}, %w: {w} {{qgraph.name = "layer.weight"}}) -> ({w}, {y}) {{
        %zeros = arith.constant dense<0.0> : {y}
        %y = linalg.contract indexing_maps = [affine_map<(m, n, k) -> (m, k)>,
            affine_map<(m, n, k) -> (n, k)>, affine_map<(m, n, k) -> (m, n)>]
            ins(%x, %w : {x}, {w}) outs(%zeros : {y}) -> {y}
        return %w, %y : {w}, {y}
      }}""")
    run("quant-opt", "model.mlir", f"--quant-bind-weights=path={file}", "-o", "q.mlir")
    assert "qrt_cpu_packed_linear" in run("quant-opt", "q.mlir", "--quant-lower"), file.name
    inputs = np.random.default_rng(0).normal(size=(3, k)).astype("f")
    dense, product = run_ours("q.mlir", [inputs])
    dense = dense.reshape(n, k).T
    precision = 2**-8 if "bf16" in file.name else 2**-11
    np.testing.assert_allclose(dense, expected, rtol=precision, atol=2**-25, err_msg=file.name)
    assert_close([product], [(inputs @ dense).ravel()], file.name)
print(len(files), "files agree")
