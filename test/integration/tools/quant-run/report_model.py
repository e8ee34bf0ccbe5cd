"""A small network for the tests of --report, and what NumPy makes of it.

Usage: report_model.py FUNCTION [ARGUMENT...]
"""

import json
import sys
from pathlib import Path

import numpy as np

from support.metrics import sqnr

NAMES = ["first", "<script>alert(1)</script>", 'l[a]st*: "{x,y}" #\\']
SHAPES = [(16, 32), (32, 32), (32, 8)]


def make_weights(variant=""):
    rng = np.random.default_rng(0)
    weights = [np.float32(rng.normal(size=shape) / 4) for shape in SHAPES]
    if variant == "outlier":
        # One input of the middle layer takes up its range, and counts for little.
        weights[0][:, 0] *= 64
        weights[1][0] /= 64
    if variant == "coarse":
        # One weight takes up each channel's range, and its input is small.
        weights[0][:, 0] /= 64
        weights[1][0] *= 64
    return weights


def write_model(path, weights, names=NAMES):
    """Three linear layers, with a ReLU after the first."""
    lines = ["func.func @main(%x0: tensor<4x16xf32>) -> tensor<4x8xf32> {"]
    for i, (weight, name) in enumerate(zip(weights, names, strict=True)):
        k, n = weight.shape
        x, w, y = (f"tensor<{a}x{b}xf32>" for a, b in [(4, k), (k, n), (4, n)])
        quoted = "".join(f"\\{byte:02X}" for byte in name.encode())
        result = "%sum" if i == 0 else f"%x{i + 1}"
        lines += [
            f'%w{i} = arith.constant dense<"0x{weight.tobytes().hex()}"> : {w}',
            f"%z{i} = arith.constant dense<0.0> : {y}",
            f"{result} = linalg.matmul ins(%x{i}, %w{i} : {x}, {w}) outs(%z{i} : {y})",
            f'  -> {y} loc("{quoted}")',
        ]
        if i == 0:
            lines.append(f"%x1 = linalg.max ins(%sum, %z0 : {y}, {y}) outs(%z0 : {y}) -> {y}")
    Path(path).write_text("\n".join([*lines, "return %x3 : tensor<4x8xf32>", "}", ""]))


def make_samples(seed):
    return np.float32(np.random.default_rng(seed).normal(size=(24, 4, 16)))


def write():
    for variant in ["", "outlier", "coarse"]:
        write_model(f"{variant or 'model'}.mlir", make_weights(variant))
    write_model("renamed.mlir", make_weights(), ["other", *NAMES[1:]])
    np.save("calibration.npy", make_samples(1))
    np.save("wide.npy", make_samples(2) * 1.5)


def read(path):
    return json.loads(Path(path).read_text())


def check_range(entry, seen, x):
    """Checks the range chosen from `seen` and what it makes of x. Returns its rounding."""
    scale = (max(seen.max(), 0) - min(seen.min(), 0)) / np.float32(255)
    zero = -128 - np.rint(min(seen.min(), 0) / scale)
    np.testing.assert_allclose(
        [entry["scale"], entry["zero_point"], entry["low"], entry["high"]],
        [scale, zero, (-128 - zero) * scale, (127 - zero) * scale],
        rtol=1e-5,
    )
    codes = np.rint(x * (1 / scale)) + zero
    clipped = ((codes < -128) | (codes > 127)).sum()
    assert clipped > 0 and (entry["clipped"], entry["count"]) == (clipped, x.size)
    histogram = entry["histogram"]
    edges = histogram["start"] + histogram["width"] * np.arange(len(histogram["counts"]) + 1)
    assert histogram["zeros"] == (x == 0).sum()
    assert np.abs(np.histogram(x[x != 0], edges)[0] - histogram["counts"]).sum() <= 2
    return lambda v: (np.clip(np.rint(v * (1 / scale)) + zero, -128, 127) - zero) * scale


def check(path):
    """Every figure of W8A8, calibrated on calibration.npy and run on wide.npy."""
    report = read(path)
    assert (report["version"], report["samples"], report["warning"]) == (1, 24, None)
    layers = [layer for layer in report["layers"] if layer["kind"] == "linear"]
    assert [layer["name"] for layer in layers] == NAMES
    seen, exact = np.load("calibration.npy"), np.load("wide.npy")
    actual = exact
    for layer, weight in zip(layers, make_weights(), strict=True):
        entry = report["ranges"][layer["ranges"][0]]
        rounded = check_range(entry, seen, actual)
        step = np.abs(weight).max(0) / 127
        coarse = np.rint(weight / step) * step
        y, actual = exact @ weight, rounded(actual) @ coarse
        np.testing.assert_allclose(
            [layer[f"{key}_sqnr_db"] for key in ["accumulated", "own", "input"]],
            [sqnr(x, y) for x in [actual, rounded(exact) @ coarse, rounded(exact) @ weight]],
            atol=0.01,
        )
        assert layer["clipped_share"] == entry["clipped"] / entry["count"]
        assert layer["scheme"] == "W8A8" and layer["time_ms"] > 0
        seen, exact = seen @ weight, y
        if layer is layers[0]:
            seen, exact, actual = (np.maximum(x, 0) for x in [seen, exact, actual])
    np.testing.assert_allclose(report["outputs"][0]["sqnr_db"], sqnr(actual, exact), atol=0.01)
    assert 0 < report["model"]["weight_bytes"] < report["reference"]["weight_bytes"] / 2


def check_groups(path):
    """A reshape and a pool share one range, whose rounding is the pool's own error."""
    report = read(path)
    (group,) = report["groups"]
    assert group["layers"] == ["image", "pool"], group
    ranges = [report["ranges"][index] for index in group["ranges"]]
    assert [r["name"] for r in ranges] == ["image.input", "pool.input", "conv.input"]
    scale = np.float32(ranges[0]["scale"])
    pooled = np.load("calibration.npy").reshape(-1, 2, 2, 2, 2, 4).max((2, 4))
    (pool,) = (layer for layer in report["layers"] if layer["name"] == "pool")
    assert abs(pool["own_sqnr_db"] - sqnr(np.rint(pooled / scale) * scale, pooled)) < 0.01


def recipe(path, scheme):
    print(f"version: 1\nscheme: {scheme}\n{read(path)['recipe']}")


def gains(before, after, decibels):
    first, second = (
        float(Path(path).read_text().split("SQNR ")[1].split()[0]) for path in [before, after]
    )
    assert second > first + float(decibels), (first, second)


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
