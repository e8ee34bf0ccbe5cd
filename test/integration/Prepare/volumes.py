"""Runs convolutions over three axes in float and in int8, and compares with NumPy."""

import re
from pathlib import Path

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from support.ir import constant, tensor_type
from support.metrics import sqnr
from support.seeded import normal
from support.tools import compute, quantize, run

STRIDES, DILATIONS = (2, 1, 2), (2, 2, 1)
# The axes of each op's input, weight and result. The window's are u, v and w.
LAYOUTS = {
    "conv_3d_ncdhw_fcdhw": ("ncxyz", "fcuvw", "nfxyz"),
    "conv_3d_ndhwc_dhwcf": ("nxyzc", "uvwcf", "nxyzf"),
    "depthwise_conv_3d_ndhwc_dhwc": ("nxyzc", "uvwc", "nxyzc"),
}
SIZES = {"n": 2, "c": 8, "f": 12, "x": 9, "y": 7, "z": 8, "u": 3, "v": 2, "w": 3}


def convolve(x, weight, layout):
    source, window, result = layout
    spans = [(SIZES[axis] - 1) * step + 1 for axis, step in zip("uvw", DILATIONS, strict=True)]
    patches = sliding_window_view(np.einsum(f"{source}->ncxyz", x), spans, axis=(2, 3, 4))
    patches = patches[(..., *(slice(None, None, step) for step in STRIDES + DILATIONS))]
    return np.einsum(f"ncxyzuvw,{window}->{result}", patches, weight)


def check(op, layout):
    x, weight = (normal(*(SIZES[axis] for axis in axes)) for axes in layout[:2])
    expected = convolve(x, weight, layout)
    source, result = (tensor_type(["?", *each.shape[1:]]) for each in (x, expected))
    Path("model.mlir").write_text(f"""
      func.func @main(%x: {source}) -> {result} {{
        %weight = {constant(weight)}
        %first = arith.constant 0 : index
        %zero = arith.constant 0.0 : f32
        %batch = tensor.dim %x, %first : {source}
        %empty = tensor.empty(%batch) : {result}
        %zeros = linalg.fill ins(%zero : f32) outs(%empty : {result}) -> {result}
        %y = linalg.{op} {{strides = dense<{list(STRIDES)}> : tensor<3xi64>,
                           dilations = dense<{list(DILATIONS)}> : tensor<3xi64>}}
            ins(%x, %weight : {source}, {tensor_type(weight.shape)})
            outs(%zeros : {result}) -> {result}
        return %y : {result}
      }}""")
    np.testing.assert_allclose(compute(x, "model.mlir"), expected, atol=1e-4, err_msg=op)
    np.savez("samples.npz", x)
    messages = quantize("scheme=W8A8 calibration=samples.npz")
    assert "plain loops" not in messages, messages
    fused = run("quant-opt", "out.mlir", "--quant-fuse")
    assert re.search(r"qkernel.conv2d.*xi8>", fused), op
    assert sqnr(compute(x), expected) > 30, op


for name, axes in LAYOUTS.items():
    check(name, axes)
