"""Compiles a model whose embedding is also its head, and weighs it."""

from pathlib import Path

import numpy as np

from support.ir import constant
from support.seeded import normal
from support.tools import run

table = normal(128, 32)
Path("tied.mlir").write_text(f"""
  func.func @main(%id: tensor<i64>) -> tensor<1x128xf32> {{
    %table = {constant(table)}
    %number = tensor.extract %id[] : tensor<i64>
    %row = arith.index_cast %number : i64 to index
    %x = tensor.extract_slice %table[%row, 0] [1, 32] [1, 1]
        : tensor<128x32xf32> to tensor<1x32xf32>
    %empty = tensor.empty() : tensor<32x128xf32>
    %head = linalg.transpose ins(%table : tensor<128x32xf32>)
        outs(%empty : tensor<32x128xf32>) permutation = [1, 0]
    %zeros = arith.constant dense<0.0> : tensor<1x128xf32>
    %y = linalg.matmul ins(%x, %head : tensor<1x32xf32>, tensor<32x128xf32>)
        outs(%zeros : tensor<1x128xf32>) -> tensor<1x128xf32>
    return %y : tensor<1x128xf32>
  }}""")
run("quant-compile", "tied.mlir", "--cpu=native", "-o", "deploy")
assert table.nbytes < Path("deploy/tied.weights").stat().st_size < table.nbytes + 2048

np.save("id.npy", np.int64(3))
compared = run("quant-run", "tied.mlir", "--input=id.npy", "--compare=tied.mlir")
assert "weights 16.4 kB" in compared, compared
