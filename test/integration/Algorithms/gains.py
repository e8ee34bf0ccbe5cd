"""Runs equalization, SmoothQuant and AWQ on two layers, and measures what they gain."""

import json
from pathlib import Path

import numpy as np

from support.ir import constant
from support.metrics import assert_close, total_sqnr
from support.seeded import normal, random
from support.tools import expect_status, run, run_ours

T = "tensor<?x64xf32>"


def write(first, bias, second, top="0x7F800000", result="%y"):
    """%y is clamp(x . first + bias, 0, top) . second, and %sum adds the hidden layer to it."""
    Path("model.mlir").write_text(f"""
      #map = affine_map<(i, j) -> (i, j)>
      func.func @main(%x: {T}) -> {T} {{
        %c0 = arith.constant 0 : index
        %zero = arith.constant 0.0 : f32
        %top = arith.constant {top} : f32
        %first = {constant(first)}
        %bias = {constant(bias)}
        %second = {constant(second)}
        %rows = tensor.dim %x, %c0 : {T}
        %empty = tensor.empty(%rows) : {T}
        %start = linalg.broadcast ins(%bias : tensor<64xf32>) outs(%empty : {T}) dimensions = [0]
        %a = linalg.matmul ins(%x, %first : {T}, tensor<64x64xf32>) outs(%start : {T}) -> {T}
        %h = linalg.generic {{indexing_maps = [#map, #map],
            iterator_types = ["parallel", "parallel"]}}
            ins(%a : {T}) outs(%empty : {T}) {{
        ^bb0(%v: f32, %unused: f32):
          %above = arith.maximumf %v, %zero : f32
          %below = arith.minimumf %above, %top : f32
          linalg.yield %below : f32
        }} -> {T}
        %zeros = linalg.fill ins(%zero : f32) outs(%empty : {T}) -> {T}
        %y = linalg.matmul ins(%h, %second : {T}, tensor<64x64xf32>) outs(%zeros : {T}) -> {T}
        %sum = linalg.add ins(%y, %h : {T}, {T}) outs(%empty : {T}) -> {T}
        return {result} : {T}
      }}""")


def transform_and_run(x, *passes):
    run("quant-opt", "model.mlir", *passes, "-o", "out.mlir")
    return run_ours("out.mlir", [x], "--threads=1")


def check(algorithm, own_pass, options, x, expected, least_gain):
    """Calibrates on the first half of the rows, and scores the second."""
    np.save("x.npy", x[:128])
    x, expected = x[128:], [expected[128:].ravel()]
    assert_close(transform_and_run(x, "--quant-prepare", own_pass), expected, algorithm)
    flag = f"--quantize=calibration=x.npy {options}"
    before = total_sqnr(transform_and_run(x, f"{flag} algorithms=none"), expected)
    after = total_sqnr(transform_and_run(x, f"{flag} algorithms={algorithm}"), expected)
    assert after - before >= least_gain, (algorithm, options, before, after)
    # The report rescales its reference alike, so each layer's own error is a rounding's.
    run("quant-run", "out.mlir", "--input=x.npy", "--compare=model.mlir", "--report=report.json")
    report = json.loads(Path("report.json").read_text())
    own = [float(layer["own_sqnr_db"]) for layer in report["layers"] if layer["kind"] == "linear"]
    assert len(own) == 2 and min(own) > 12 and not report["warning"], (algorithm, own)


def check_equalization() -> None:
    """Channels of very different ranges, and a dead one."""
    spread = np.exp2(random.uniform(-3, 3, 64)).astype("f")
    first, bias, second = (
        normal(64, 64) * spread,
        normal(64) * spread,
        normal(64, 64) / spread[:, None],
    )
    first[:, 0] = bias[0] = 0
    x = normal(256, 64)
    hidden = np.maximum(x @ first + bias, 0)
    write(first, bias, second)
    check("equalize", "--quant-equalize", "per-channel=false", x, hidden @ second, 10)
    # A scale passes neither ReLU6 nor a residual.
    write(first, bias, second, top="6.0")
    check("equalize", "--quant-equalize", "", x, np.minimum(hidden, 6) @ second, 0)
    write(first, bias, second, result="%sum")
    check("equalize", "--quant-equalize", "", x, hidden @ second + hidden, 0)


def check_scaling() -> None:
    """Two input channels of outliers, and one that is always 0."""
    first, bias, second = normal(64, 64), normal(64), normal(64, 64)
    x = normal(256, 64).clip(-2, 2)
    x[:, [3, 40]] *= 50
    first[[3, 40]] /= 5
    x[:, 5] = 0
    expected = np.maximum(x @ first + bias, 0) @ second
    write(first, bias, second)
    for algorithm, name, scheme in [
        ("smoothquant", "smooth", "W8A8"),
        ("smoothquant", "smooth", "W8A8_DYNAMIC"),
        ("awq", "awq", "W4A16"),
    ]:
        flag = f"--quant-{name}=scheme={scheme} calibration=x.npy"
        check(algorithm, flag, f"scheme={scheme}", x, expected, 2)

    # Samples without information change nothing.
    np.save("zeros.npy", np.zeros((1, 64), "f"))
    write(first, 0 * bias, second)
    flag = "--quant-smooth=calibration=zeros.npy"
    assert "linalg.mul" not in run("quant-opt", "model.mlir", "--quant-prepare", flag)

    # So do too few of them, however large their outliers.
    np.save("few.npy", x[:15])
    for name in ("smooth", "awq"):
        flag = f"--quant-{name}=calibration=few.npy"
        result = expect_status(0, "quant-opt", "model.mlir", "--quant-prepare", flag)
        assert "fewer than 16 tokens or images" in result.stderr
        assert "qgraph.rescaled" not in result.stdout

    # A sample that gives NaN is named, and gets no advice.
    transform_and_run(x, "--quantize=calibration=x.npy")
    x[2, 0] = np.inf
    np.save("inf.npy", x[:4])
    flags = ["--input=inf.npy", "--compare=model.mlir", "--report=report.json"]
    messages = expect_status(0, "quant-run", "out.mlir", *flags).stderr
    report = json.loads(Path("report.json").read_text())
    assert "holds NaN or infinity in 'model.mlir'" in report["warning"] and not report["recipe"]
    assert messages.count(report["warning"]) == 1


check_equalization()
check_scaling()
