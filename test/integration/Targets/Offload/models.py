"""Runs small models on the double of each vendor's SDK.

Usage: models.py DEMO_FOLDER EXPERTS_MODEL
"""

import os
import re
import sys
from pathlib import Path

import numpy as np

from support.devices import check_device, run_on
from support.ir import constant
from support.seeded import normal
from support.tools import attempt, run
from support.weights import GPTQ, bind, make_gptq, write_folder

demo, experts = Path(sys.argv[1]), sys.argv[2]
x = normal(7, 64)
np.save("x.npy", x)


def quantize_file(source, options):
    """Returns the float model and the quantized one."""
    run("quant-opt", source, f"--quantize={options}", "-o", "q.mlir")
    return source, "q.mlir"


def linear(name, x, rows, k, n):
    y = f"tensor<?x{n}xf32>"
    return f"""
      %{name}_w = {constant(normal(k, n))}
      %{name}_b = {constant(normal(n))}
      %{name}_e = tensor.empty({rows}) : {y}
      %{name}_s = linalg.broadcast ins(%{name}_b : tensor<{n}xf32>)
          outs(%{name}_e : {y}) dimensions = [0]
      %{name} = linalg.matmul ins({x}, %{name}_w : tensor<?x{k}xf32>, tensor<{k}x{n}xf32>)
          outs(%{name}_s : {y}) -> {y}"""


def check_demo() -> None:
    image = next(iter(np.load(demo / "input.npz").values()))[:1]
    for target, products in {
        "ascend": {"aclnnQuantConvolution": 6, "aclnnQuantMatmul": 1},
        "xpu": {"conv2d_fusion": 6, "fc_fusion": 1},
    }.items():
        models = quantize_file(
            demo / "model.mlir", f"target={target} calibration={demo}/calibration.npz"
        )
        assert check_device(target, *models, [image], products) == 3


def check_chain() -> None:
    """Biases, a dynamic batch, and a reshape between two layers."""
    Path("chain.mlir").write_text(f"""
      func.func @main(%x: tensor<?x64xf32>) -> tensor<?x5xf32> {{
        %c0 = arith.constant 0 : index
        %c2 = arith.constant 2 : index
        %rows = tensor.dim %x, %c0 : tensor<?x64xf32>
        %twice = arith.muli %rows, %c2 : index
        {linear("a", "%x", "%rows", 64, 80)}
        %parts = tensor.expand_shape %a [[0], [1, 2]] output_shape [%rows, 2, 40]
            : tensor<?x80xf32> into tensor<?x2x40xf32>
        %halves = tensor.collapse_shape %parts [[0, 1], [2]]
            : tensor<?x2x40xf32> into tensor<?x40xf32>
        {linear("b", "%halves", "%twice", 40, 5)}
        return %b : tensor<?x5xf32>
      }}""")
    for target, scheme, product, downloads in [
        ("ascend", "W8A8 calibration=x.npy", "aclnnQuantMatmul", 1),
        ("ascend", "W8A8_DYNAMIC", "aclnnQuantMatmul", 2),
        ("ascend", "W4A16 group-size=32", "aclnnWeightQuant", 1),
        ("xpu", "W8A8 calibration=x.npy", "fc_fusion", 1),
        ("xpu", "W8A8_DYNAMIC", "fc_fusion", 2),
        ("ascend", "W8A16", "aclnnWeightQuant", 1),
        ("xpu", "W8A16", "gpt_fc_fusion", 1),
    ]:
        models = quantize_file("chain.mlir", f"target={target} scheme={scheme}")
        assert check_device(target, *models, [x], {product: 2}) == downloads, (target, scheme)
        if "A16" in scheme:
            assert "copies: 2 " in run("quant-opt", "q.mlir", f"--quant-explain=target={target}")


def check_failures() -> None:
    """A failed call of the vendor's ends the run with its code, if it has one.
    The doubles abort on a leak.
    """
    quantize_file("chain.mlir", "scheme=W8A16 target=xpu")
    for target in ("ascend", "xpu"):
        for call in range(8, 1000, 7):
            command = ["quant-run", "q.mlir", f"--target={target}", "--input=x.npy", "--threads=1"]
            settings = {**os.environ, "QRT_DOUBLE_FAIL": str(call)}
            result = attempt(*command, env=settings)
            if result.returncode == 0:
                break
            assert result.returncode == 1 and re.search(r"error \d+|aclCreate", result.stderr), (
                result
            )
        assert result.returncode == 0 and call > 30, (target, call)


def check_experts() -> None:
    """Each projection has one grouped product. The router stays on the host."""
    models = quantize_file(experts, "target=ascend scheme=W8A8_DYNAMIC")
    check_device("ascend", *models, [normal(9, 40)], {"aclnnGroupedMatmul": 2})


def check_packed_checkpoint() -> None:
    tensors, _ = make_gptq("fc", 16, 64)
    write_folder("gptq", tensors, quantization_config=GPTQ)
    Path("graph.mlir").write_text("""
      func.func @main(%x: tensor<7x64xf32>,
                      %w: tensor<16x64xf32> {qgraph.name = "fc.weight"}) -> tensor<7x16xf32> {
        %zeros = arith.constant dense<0.0> : tensor<7x16xf32>
        %y = linalg.contract indexing_maps = [affine_map<(m, n, k) -> (m, k)>,
            affine_map<(m, n, k) -> (n, k)>,
            affine_map<(m, n, k) -> (m, n)>] ins(%x, %w : tensor<7x64xf32>, tensor<16x64xf32>)
            outs(%zeros : tensor<7x16xf32>) -> tensor<7x16xf32>
        return %y : tensor<7x16xf32>
      }""")
    bind("graph.mlir", "gptq", "q.mlir")
    check_device("ascend", "q.mlir", "q.mlir", [x], {"aclnnWeightQuant": 1})


def check_weight_quantize() -> None:
    Path("late.mlir").write_text("""
      func.func @main(%w: tensor<?x?xf16>) -> (tensor<?x?xi8>, tensor<?xf32>) {
        %q, %s = qgraph.weight_quantize %w : (tensor<?x?xf16>) -> (tensor<?x?xi8>, tensor<?xf32>)
        return %q, %s : tensor<?x?xi8>, tensor<?xf32>
      }""")
    for w in (x, x[:0]):
        expected = run_on("cpu", "late.mlir", [w])[0]
        for target, products in {"xpu": {"xft_quant2d": 1} if len(w) else {}, "ascend": {}}.items():
            results, ran, _ = run_on(target, "late.mlir", [w])
            assert ran == products, ran
            for pair in zip(results, expected, strict=True):
                np.testing.assert_array_equal(*pair)


check_demo()
check_chain()
check_failures()
check_experts()
check_packed_checkpoint()
check_weight_quantize()
