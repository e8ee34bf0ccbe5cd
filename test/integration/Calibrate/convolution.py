"""Calibrates the result of one convolution, and compares its extremes with NumPy's."""

import json
from pathlib import Path

import numpy as np

from support.ir import constant
from support.seeded import normal
from support.tools import run

x, w = normal(1, 32, 29, 48) + 1, normal(70, 3, 3, 48)
X, W, Y = "tensor<1x32x29x48xf32>", "tensor<70x3x3x48xf32>", "tensor<1x30x27x70xf32>"

np.save("x.npy", x)
Path("model.mlir").write_text(f"""
  func.func @main(%x: {X}) -> {Y} {{
    %w = {constant(w)}
    %zero = arith.constant dense<0.0> : {Y}
    %y = linalg.conv_2d_nhwc_fhwc ins(%x, %w : {X}, {W}) outs(%zero : {Y}) -> {Y}
    %site = qgraph.annotate %y as "y" (#qgraph.spec<storage = i8, min = -128, max = 127>) : {Y}
    return %site : {Y}
  }}""")
run("quant-opt", "model.mlir", "--quant-calibrate=calibration=x.npy save-statistics=s.json")

windows = np.lib.stride_tricks.sliding_window_view(np.float64(x), (3, 3), (1, 2))
y = np.einsum("nhwcij,fijc->nhwf", windows, w, optimize=True)
(site,) = json.loads(Path("s.json").read_text())["sites"]
np.testing.assert_allclose(site["extremes"], [y.min(), y.max()], rtol=1e-5)
