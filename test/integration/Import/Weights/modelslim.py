"""Binds a layer of each of ModelSlim's quant types, and runs it beside NumPy."""

from pathlib import Path

import numpy as np

from support.modelslim import make_float, make_scaled, make_static, write_checkpoint
from support.seeded import normal
from support.tools import run, run_ours
from support.weights import Layer, bind, write_graph

N, K, E = 6, 32, 3
# The checkpoint's layers, the graph's layers, and what each of those computes in NumPy.
stored, layers, references = {}, [], []


def add(layer, reference):
    layers.append(layer)
    references.append(reference)


def add_whole(name, weight, **options):
    stored[name] = weight
    add(Layer(name, (N, K), **options), weight.apply)


def store_parts(names, make):
    """Returns the function that applies all the parts, side by side."""
    parts = {name: make() for name in names}
    stored.update(parts)
    return lambda x: np.hstack([part.apply(x) for part in parts.values()])


def choose_expert(apply_all):
    return lambda x, ids: apply_all(x).reshape(len(x), E, -1)[range(len(x)), ids]


add_whole("bits", make_static(N, K, "stored"), has_bias=True)
add_whole("folded", make_static(N, K, "folded", offset=0, as_bits=False), has_bias=True)
add_whole("gains", make_static(N, K, "folded", offset=127))
add_whole("unbiased", make_static(N, K, offset=-128))
add(
    Layer("a.qkv_proj", (3 * N, K), has_bias=True),
    store_parts([f"a.{part}_proj" for part in "qkv"], lambda: make_static(N, K, "stored")),
)
fused = store_parts(["b.gate_up_proj"], lambda: make_static(2 * N, K, "folded"))
add(Layer("b.gate_proj", (N, K), has_bias=True), lambda x: fused(x)[:, :N])
add(Layer("b.up_proj", (N, K), has_bias=True), lambda x: fused(x)[:, N:])
num_static = len(layers)

add_whole("float", make_float(N, K))
add_whole("dynamic", make_scaled("W8A8_DYNAMIC", N, K))
add_whole("dynamic_groups", make_scaled("W8A8_DYNAMIC", N, K, 2))
add_whole("w8", make_scaled("W8A16", N, K))
add_whole("w8_groups", make_scaled("W8A16", N, K, 4))
add_whole("w4", make_scaled("W4A16", N, K, pair_axis=1))
add_whole("w4_groups", make_scaled("W4A16", N, K, 2, pair_axis=0))
add_whole("w4a8", make_scaled("W4A8_DYNAMIC", N, K, pair_axis=0))
add_whole("w4a8_twice", make_scaled("W4A8_DYNAMIC", N, K, 2, pair_axis=0, twice=True))
for block, make in [
    ("c", lambda: make_scaled("W8A8_DYNAMIC", N, K)),
    ("d", lambda: make_scaled("W4A8_DYNAMIC", N, K, pair_axis=0)),
    ("e", lambda: make_static(N, K)),
]:
    names = [f"{block}.experts.{e}.{part}_proj" for e in range(E) for part in ["gate", "up"]]
    name = f"{block}.experts.gate_up_proj"
    add(Layer(name, (E, 2 * N, K), weight=name), choose_expert(store_parts(names, make)))


def check(graph, folder, layers, references, dtype="f", tolerance=1e-6):
    bind(graph, folder, "q.mlir")
    inputs = [layer.make_probes(dtype) for layer in layers]
    for probes in inputs:
        probes[0] = (2 * normal(*probes[0].shape)).astype(dtype)
    results = run_ours("q.mlir", [probe for probes in inputs for probe in probes])
    cases = zip(layers, references, inputs, results, strict=True)
    for index, (layer, reference, (x, *ids), ours) in enumerate(cases):
        expected = reference(x.astype("f"), *ids).ravel()
        is_exact = folder == "model" and index < num_static and dtype == "f"
        limit = 0 if is_exact else tolerance * np.abs(expected).max()
        np.testing.assert_allclose(ours, expected, rtol=0, atol=limit, err_msg=layer.name)


def check_each_type() -> None:
    write_checkpoint("model", stored, shards=3)
    Path("model/stray.safetensors").write_text("The index leaves this out.")
    write_graph("graph.mlir", layers)
    check("graph.mlir", "model", layers, references)
    kernels = run("quant-opt", "q.mlir", "--canonicalize", "--cse", "--quant-fuse")
    assert kernels.count("qkernel.linear") == len(layers) - 3 and kernels.count("qkernel.moe") == 3
    assert kernels.count("qkernel.quantize_rows") == 6 and kernels.count("qgraph.reconstruct") == 8


def check_old_checkpoint() -> None:
    """A model in half precision. Without a version, a byte holds one code of 4 bits.
    Old descriptions also give a norm the model's type, and scales are vectors.
    Inputs in f16 meet ties, which go the same way with this step and offset.
    """
    old = {
        "static": make_static(N, K, "folded", offset=6, step=1 / 32),
        "w4": make_scaled("W4A16", N, K),
        "norm": make_float(1, K),
    }
    old["norm"].quant_type = "W8A8"
    for layer, name in [("w4", "weight_scale"), ("w4", "weight_offset"), ("norm", "weight")]:
        old[layer].tensors[name] = old[layer].tensors[name].ravel()
    write_checkpoint("old", old, version=None)
    layers = [Layer("static", (N, K), has_bias=True), Layer("w4", (N, K))]
    write_graph("half.mlir", layers, "f16")
    text = Path("half.mlir").read_text()
    norm = f'%n: tensor<{K}xf16> {{qgraph.name = "norm.weight"}}'
    Path("half.mlir").write_text(text.replace("@main(", f"@main({norm}, "))
    check("half.mlir", "old", layers, [old["static"].apply, old["w4"].apply], "f2", 1e-3)


check_each_type()
check_old_checkpoint()
