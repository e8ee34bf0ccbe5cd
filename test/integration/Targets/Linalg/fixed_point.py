"""Runs a kernel with each fixed-point rounding beside stock tosa.rescale."""

import math
from pathlib import Path

import numpy as np

from support.ir import constant
from support.seeded import random
from support.tools import run_ours
from support.upstream import run_upstream

x = random.integers(-128, 128, [512, 2]).astype("i1")
weight = np.int8([[1, 0], [3, -2], [127, 99]])
scales, bias = np.float32([0.25, 0.3, 0.0021]), np.int32([0, 7, -100])
sums = ((x.astype("i4") - 3) @ weight.T.astype("i4") + bias).astype("i4")
parts = [math.frexp(0.5 * float(scale) / 0.5) for scale in scales]
multipliers = np.int32([round(fraction * 2**31) for fraction, _ in parts])
shifts = np.int8([31 - exponent for _, exponent in parts])

results = []
for rounding, mode in [("shift", "SINGLE_ROUND"), ("double_shift", "DOUBLE_ROUND")]:
    Path("kernel.mlir").write_text(f"""
      func.func @main(%x: tensor<512x2xi8>) -> tensor<512x3xi8> {{
        %w = {constant(weight)}
        %s = {constant(scales)}
        %b = {constant(bias)}
        %y = qkernel.linear "fc" %x, %w scales %s bias %b {{
            input_encoding = #qkernel.encoding<scale = 0.5 : f32, zero_point = 3>,
            output_encoding = #qkernel.encoding<scale = 0.5 : f32, zero_point = -5,
                                                rounding = {rounding}>}}
            : (tensor<512x2xi8>, tensor<3x2xi8>, tensor<3xf32>, tensor<3xi32>) -> tensor<512x3xi8>
        return %y : tensor<512x3xi8>
      }}""")
    Path("rescale.mlir").write_text(f"""
      func.func @main(%x: tensor<512x3xi32>) -> tensor<512x3xi32> {{
        %m = {constant(multipliers)}
        %s = {constant(shifts)}
        %from = arith.constant dense<0> : tensor<1xi32>
        %to = arith.constant dense<-5> : tensor<1xi8>
        %y = tosa.rescale %x, %m, %s, %from, %to {{scale32 = true, rounding_mode = {mode},
            per_channel = true, input_unsigned = false, output_unsigned = false}}
            : (tensor<512x3xi32>, tensor<3xi32>, tensor<3xi8>, tensor<1xi32>, tensor<1xi8>)
            -> tensor<512x3xi8>
        %wide = arith.extsi %y : tensor<512x3xi8> to tensor<512x3xi32>
        return %wide : tensor<512x3xi32>
      }}""")
    results += run_upstream("rescale.mlir", [sums])
    for target in ["cpu", "linalg"]:
        (ours,) = run_ours("kernel.mlir", [x], f"--target={target}")
        np.testing.assert_array_equal(ours, results[-1], f"{rounding} on {target}")
assert (results[0] != results[1]).any()
