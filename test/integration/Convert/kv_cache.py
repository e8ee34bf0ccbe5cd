"""Holds each format of the cache to the equations of the docs, over a prompt and a token."""

from pathlib import Path

import numpy as np

from support.tools import run

WIDTH, ORDER = 24, 8
SIGNS = np.array([[1, 1], [1, -1]], np.float32)
HADAMARD = np.kron(np.eye(WIDTH // ORDER), np.kron(SIGNS, np.kron(SIGNS, SIGNS)))


def encode(rows, name):
    """Returns the stored rows, and the numbers that they stand for."""
    if name == "f16":
        return rows.astype(np.float16), rows.astype(np.float16).astype(np.float32)
    rotated = (rows @ HADAMARD).astype(np.float32)
    scale = np.abs(rotated).max(-1, keepdims=True) / np.float32(127)
    levels = codes = np.rint(rotated * (1 / scale)).astype(np.int8)
    if name == "int4":
        levels = 2 * (codes >> 4) + 1
        codes = (codes[..., ::2] >> 4 & 15) | (codes[..., 1::2] & -16)
        energy, overlap = ((x * rotated.astype(float)).sum(-1) for x in (rotated, levels))
        scale = (energy / overlap).astype(np.float32)[..., None]
    return np.concatenate([codes, scale.view(np.int8)], -1), levels * scale @ HADAMARD / ORDER


def draw(*shape):
    """Multiples of 2^-12, whose sums are exact in any order."""
    return (np.rint(random.normal(size=shape) * 4096) / 4096).astype(np.float32)


random = np.random.default_rng(0)
q, k, v = draw(2, 21, WIDTH) / 4, draw(1, 2, 21, WIDTH), draw(1, 2, 21, WIDTH)
for name in ("f16", "int8", "int4"):
    (key_codes, keys), (value_codes, values) = encode(k, name), encode(v, name)
    run("quant-opt", "model.mlir", f"--quant-kv-cache=format={name}", "-o", "cpu.mlir")
    run("quant-opt", "cpu.mlir", "--quant-lower=target=linalg", "-o", "linalg.mlir")
    for model in ("cpu.mlir", "linalg.mlir"):
        caches = {}
        for new in (slice(0, 20), slice(20, 21)):
            rows = {"q": q[:, new], "k": k[:, :, new], "v": v[:, :, new]}
            np.savez("in.npz", **rows, **caches, mask=np.ones(new.stop, np.float32))
            run("quant-run", model, "--input=in.npz", "--output=out.npz")
            y, caches["keys"], caches["values"] = np.load("out.npz").values()
            powers = np.exp(q[:, new] @ keys[0, :, : new.stop].swapaxes(1, 2))
            expected = powers / powers.sum(-1, keepdims=True) @ values[0, :, : new.stop]
            np.testing.assert_allclose(y, expected, atol=3e-4)
        np.testing.assert_array_equal(caches["keys"][:, :, :21], key_codes)
        np.testing.assert_array_equal(caches["values"][:, :, :21], value_codes)
        print(name, model, "agrees")

    # An empty cache of f32, as in an exported example, serves each format.
    empty = np.zeros((1, 2, 50, WIDTH), np.float32)
    np.savez("in.npz", q=q, k=k, v=v, keys=empty, values=empty, mask=np.ones(21, np.float32))
    run("quant-run", "cpu.mlir", "--input=in.npz", "--compare=model.mlir")

Path("samples").mkdir()
for index in range(2):
    np.savez(f"samples/{index}.npz", q=q * (index + 1), k=k, v=v, mask=np.ones(21, np.float32))
