"""Compiles a layer in each form of seeded codes, cuts them out, and regenerates them."""

import subprocess
from pathlib import Path

import numpy as np

from qgraph_bench.gpu.matrices import Form, Matrix, cut, regenerate, seeded_bytes

LAYER = """
func.func @main(%x: tensor<4x256xf32>, %w: tensor<48x256xf32>) -> tensor<4x48xf32> {
  %zeros = arith.constant dense<0.0> : tensor<4x48xf32>
  %empty = tensor.empty() : tensor<256x48xf32>
  %t = linalg.transpose ins(%w : tensor<48x256xf32>) outs(%empty : tensor<256x48xf32>)
         permutation = [1, 0]
  %y = linalg.matmul ins(%x, %t : tensor<4x256xf32>, tensor<256x48xf32>)
         outs(%zeros : tensor<4x48xf32>) -> tensor<4x48xf32>
  return %y : tensor<4x48xf32>
}
"""
SCHEMES: dict[Form, str] = {
    "int8": "W8A8 calibration=x.npy",
    "packed8": "W8A16",
    "packed4": "W4A16",
}

# The empty name is seed 0, whose first word NumPy's own tests of PCG64 list.
assert seeded_bytes("", 8).view("<u8")[0] == 0xA30FEBCFD9C2825F

Path("layer.mlir").write_text(LAYER)
np.save("x.npy", seeded_bytes("x", 1024).reshape(4, 256) / np.float32(256))
for form, scheme in SCHEMES.items():
    matrix, absent = Matrix("layer", 48, 256, form), Matrix("other", 48, 256, form)
    np.savez("checkpoint.npz", arg1=matrix.values(0.05).astype(np.float16))
    passes = ["--quant-bind-weights=path=checkpoint.npz", f"--quantize=scheme={scheme}"]
    subprocess.run(["quant-opt", "layer.mlir", *passes, "-o", "q.mlir"], check=True)
    subprocess.run(["quant-compile", "q.mlir", "--name=net", "-o", form], check=True)
    weights, archive, copy = Path(form, "net.weights"), Path("weights.zip"), Path("copy")
    assert cut(weights, [absent, matrix], archive) == [absent], form
    assert archive.stat().st_size < 1000, form
    regenerate(archive, copy)
    assert copy.read_bytes() == weights.read_bytes(), form
