"""Binds act-order layers to fused and stacked arguments, and runs them beside NumPy."""

import numpy as np

from support.seeded import normal, random
from support.tools import run, run_ours
from support.weights import GPTQ, Layer, bind, make_gptq, write_folder, write_graph

tensors = {}


def add(name, n, k):
    stored, weight = make_gptq(name, n, k)
    tensors.update(stored)
    return weight


qkv = np.vstack([add(f"attn.{part}_proj", n, 32) for part, n in [("q", 32), ("k", 8), ("v", 8)]])
experts = [f"block_sparse_moe.experts.{index}" for index in range(3)]
gate_up = np.stack([np.vstack([add(f"{e}.w1", 48, 32), add(f"{e}.w3", 48, 32)]) for e in experts])
down = np.stack([add(f"{e}.w2", 32, 48) for e in experts])
write_folder("gptq", tensors, quantization_config=GPTQ)
layers = [
    Layer("attn.qkv_proj", qkv.shape),
    Layer("gate_up", gate_up.shape, "mlp.experts.gate_up_proj"),
    Layer("down", down.shape, "mlp.experts.down_proj"),
]

for element, dtype, precision in [("f32", "f4", 1e-5), ("f16", "f2", 2e-3)]:
    write_graph("graph.mlir", layers, element)
    bind("graph.mlir", "gptq", "model.mlir")
    code = run("quant-opt", "model.mlir", "--quant-lower")
    assert code.count("call @qrt_cpu_packed_linear(") == 3, element
    assert code.count("call @qrt_cpu_moe(") == 3, element
    assert "qrt_cpu_reconstruct" not in code, element

    x = normal(32, 32).astype(dtype)
    inputs, expected = [x], [x @ qkv.T]
    for weight in (gate_up, down):
        k = weight.shape[-1]
        x, choices = normal(3 * k, k).astype(dtype), random.integers(0, 3, 3 * k)
        inputs += [x, choices]
        expected.append(np.einsum("mk,mnk->mn", x, weight[choices]))
    for ours, theirs in zip(run_ours("model.mlir", inputs), expected, strict=True):
        np.testing.assert_allclose(ours, theirs.ravel(), atol=precision * np.abs(theirs).max())
