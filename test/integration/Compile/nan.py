"""Compiles small models, and calls each from main.c with NaN in its input.

Usage: nan.py INCLUDE_FOLDER
"""

import json
import sys
from pathlib import Path

import numpy as np

from support import safetensors_io
from support.ir import constant
from support.seeded import normal
from support.tools import refuse, run

ROWS = "tensor<2x16xf32>"
clean = normal(2, 16)
np.save("samples.npy", clean)


def each(result, source, body, before="f32", after="f32"):
    return f"""
      {result}_init = tensor.empty() : tensor<2x16x{after}>
      {result} = linalg.map ins({source} : tensor<2x16x{before}>)
          outs({result}_init : tensor<2x16x{after}>)
        (%a: {before}, %unused: {after}) {{
          %zero = arith.constant 0.0 : f32
          {body}
          linalg.yield %r : {after}
        }}"""


def linear(result, source):
    return f"""
      {result}_w = {constant(normal(16, 16))}
      {result}_init = arith.constant dense<0.0> : {ROWS}
      {result} = linalg.matmul ins({source}, {result}_w : {ROWS}, tensor<16x16xf32>)
        outs({result}_init : {ROWS}) -> {ROWS}"""


def build(body, scheme, given="f32", result="f32"):
    Path("net.mlir").write_text(f"""
      func.func @main(%x: tensor<2x16x{given}>) -> tensor<2x16x{result}> {{
        {body}
        return %y : tensor<2x16x{result}>
      }}""")
    if scheme:
        options = f"scheme={scheme} calibration=samples.npy algorithms=none"
        run("quant-opt", "net.mlir", f"--quantize={options}", "-o", "net.mlir")
    run("quant-compile", "net.mlir", "--cpu=native", "-o", "deploy")
    if not Path("main").exists():
        library = ["-Ideploy", "-Ldeploy", "-lnet", "-Wl,-rpath,deploy"]
        run("cc", "main.c", f"-I{sys.argv[1]}", *library, "-o", "main")


def call(given="f32", value=np.nan, row=1):
    """With `value` at the end of that row. Returns the result, or the message of a failure."""
    x = clean.copy()
    x[row, 15] = value
    {"f32": x, "f16": x.astype("f2"), "bf16": safetensors_io.to_bf16(x)}[given].tofile("x.bin")
    return run("./main") or np.fromfile("y.bin", "f")


REFUSED, LATER = "status 4: input 0 holds NaN", "status 4: an input holds NaN, or leads to it"


def is_refused(result, message=REFUSED):
    return isinstance(result, str) and result == message


def check_schemes() -> None:
    """Static schemes have no code for NaN. The others spoil its row, and no other."""
    relu = each("%b", "%h", "%r = arith.maximumf %a, %zero : f32")
    network = linear("%h", "%x") + relu + linear("%y", "%b")
    for scheme in ("W8A8", "A16W8"):
        build(network, scheme)
        assert is_refused(call()), scheme
        assert np.isfinite(call(value=np.inf)).all(), scheme
    for scheme in (None, "W8A8_DYNAMIC", "W4A16", "W4A8_DYNAMIC"):
        build(network, scheme)
        y = call()
        assert np.isfinite(y[:16]).all() and np.isnan(y[16:]).all(), scheme


def check_half_precision() -> None:
    """Inputs in half precision are checked too. quant-run refuses NaN as it reads a sample."""
    np.save("nan.npy", np.full((2, 16), np.nan, "f2"))
    for half in ("f16", "bf16"):
        widen = each("%w", "%x", f"%r = arith.extf %a : {half} to f32", half)
        build(widen + linear("%y", "%w"), "W8A8", half)
        assert is_refused(call(half)) and np.isfinite(call(half, 1)).all(), half
        assert "NaN" in refuse("quant-run", "net.mlir", "--input=nan.npy")


def check_comparisons() -> None:
    """ReLU6 as torch-mlir spells it, and a threshold, would hide it in any scheme."""
    ordered = "%p = arith.cmpf ogt, %a, %zero : f32\n"
    relu = each("%y", "%h", ordered + "%r = arith.select %p, %a, %zero : f32")
    build(linear("%h", "%x") + relu, "W8A8_DYNAMIC")
    assert is_refused(call())
    threshold = each("%y", "%h", "%r = arith.cmpf ogt, %a, %zero : f32", after="i1")
    build(linear("%h", "%x") + threshold, None, result="i1")
    assert is_refused(call())


def check_models_that_expect_nan() -> None:
    """A model may replace NaN, or never read it."""
    replace = "%p = arith.cmpf uno, %a, %a : f32\n%r = arith.select %p, %zero, %a : f32"
    build(each("%c", "%x", replace) + linear("%y", "%c"), "W8A8")
    np.testing.assert_array_equal(call(), call(value=0))
    floor = "%low = arith.constant -1.0 : f32\n%r = arith.maxnumf %a, %low : f32"
    build(each("%c", "%x", floor) + linear("%y", "%c"), "W8A8")
    np.testing.assert_array_equal(call(), call(value=-1))
    first_row = f"""
      %mask = arith.constant dense<{json.dumps([[True] * 16, [False] * 16])}> : tensor<2x16xi1>
      %zeros = arith.constant dense<0.0> : {ROWS}
      %masked = arith.select %mask, %x, %zeros : tensor<2x16xi1>, {ROWS}"""
    build(first_row + linear("%y", "%masked"), "W8A8")
    np.testing.assert_array_equal(call(), call(value=0))
    assert is_refused(call(row=0), LATER)


check_schemes()
check_half_precision()
check_comparisons()
check_models_that_expect_nan()
