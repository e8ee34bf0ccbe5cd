"""Packs a tied embedding under each scheme, and compares with the same rounding in NumPy."""

from pathlib import Path

import numpy as np

from support.ir import constant
from support.metrics import assert_close
from support.seeded import normal
from support.tools import run, run_ours, write_recipe
from support.upstream import run_upstream

table = normal(19, 70)
table[3, :32] = 0
ids = np.int32([[0, 3, 18, 7, 3]])
Path("model.mlir").write_text(f"""
  func.func @main(%ids: tensor<1x5xi32>) -> (tensor<1x5x70xf32>, tensor<1x5x19xf32>) {{
    %w = {constant(table)}
    %table = tensor.expand_shape %w [[0, 1], [2]] output_shape [1, 19, 70]
        : tensor<19x70xf32> into tensor<1x19x70xf32>
    %x = tosa.gather %table, %ids : (tensor<1x19x70xf32>, tensor<1x5xi32>) -> tensor<1x5x70xf32>
    %zeros = arith.constant dense<0.0> : tensor<1x5x19xf32>
    %y = linalg.contract indexing_maps = [affine_map<(b, m, n, k) -> (b, m, k)>,
        affine_map<(b, m, n, k) -> (n, k)>, affine_map<(b, m, n, k) -> (b, m, n)>]
        ins(%x, %w : tensor<1x5x70xf32>, tensor<19x70xf32>)
            outs(%zeros : tensor<1x5x19xf32>) -> tensor<1x5x19xf32>
    return %x, %y : tensor<1x5x70xf32>, tensor<1x5x19xf32>
  }}""")


def round_group(w, bits, symmetric):
    top = np.float32(2**bits - 1)
    low, high = np.minimum(w.min(1, keepdims=True), 0), np.maximum(w.max(1, keepdims=True), 0)
    exact = np.maximum(-low, high) / (top / 2) if symmetric else (high - low) / top
    half = np.where(exact == 0, 1, exact).astype("f2")
    scale = np.where(half < exact, np.nextafter(half, np.float16(np.inf)), half).astype("f")
    zero = 2 ** (bits - 1) if symmetric else -np.rint(low / scale)
    steps = np.clip(np.rint(w * (1 / scale)) + zero, 0, top) - zero
    products, squares = ((steps.astype("d") * x).sum(1, keepdims=True) for x in (w, steps))
    slack = scale / (4 * np.maximum(np.abs(steps).max(1, keepdims=True), 1).astype("d"))
    fitted = np.clip(products / np.maximum(squares, 1), scale - slack, scale + slack)
    return steps * fitted.astype("f").astype("f2").astype("f")


cases = [(f"W{bits}A16", bits, 32, False) for bits in (2, 3, 4, 5, 6)]
cases += [("W8A16", 8, -1, True), ("W4A16", 4, 7, True), ("W4A8_DYNAMIC", 4, 32, False)]
for scheme, bits, size, symmetric in cases:
    write_recipe(
        "recipe.yaml", f"scheme: {scheme}\ngroup-size: {size}\nsymmetric-weights: {symmetric}"
    )
    run(
        "quant-opt",
        "model.mlir",
        "--quantize=recipe=recipe.yaml",
        "--emit-bytecode",
        "-o",
        "q.mlirbc",
    )
    groups = np.split(table, range(size, 70, size) if size > 0 else [], axis=1)
    w = np.hstack([round_group(group, bits, symmetric) for group in groups])
    rows = x = w[ids[0]]
    if "A8" in scheme:
        scale = np.abs(x).max(1, keepdims=True) / np.float32(127)
        x = np.rint(x * (1 / scale)) * scale
    ours = run_ours("q.mlirbc", [ids])
    np.testing.assert_array_equal(ours[0], rows.ravel(), scheme)
    assert_close(ours[1:], [(x @ w.T).ravel()], scheme)

    if bits == 4:
        run("quant-opt", "q.mlirbc", "--quant-lower=target=linalg", "-o", "linalg.mlir")
        assert_close(run_upstream("linalg.mlir", [ids]), ours, f"{scheme} in linalg")

# The last scheme multiplies integers, so its bits are defined.
np.testing.assert_array_equal(run_ours("linalg.mlir", [ids])[1], ours[1])
