"""Runs the identity on one matrix in every format.

Usage: formats.py MODEL
"""

import sys
import zipfile
from pathlib import Path
from unittest import mock

import numpy as np

from support import safetensors_io
from support.seeded import random
from support.tools import run


def read_back(entry, samples):
    run("quant-run", sys.argv[1], f"--entry={entry}", f"--input={samples}", "--output=out.npy")
    return np.load("out.npy")


def check_formats() -> None:
    x = np.array([[1, -2, 3], [0.5, 5, -np.inf]], np.float32)
    Path("same").mkdir()
    for version in (1, 2, 3):
        with Path(f"same/version{version}.npy").open("wb") as file:
            np.lib.format.write_array(file, x, (version, 0))
    for name, code in {"half": "<f2", "double": "<f8", "big": ">f4", "big_double": ">f8"}.items():
        np.save(f"same/{name}.npy", x.astype(code))
    np.save("same/fortran.npy", np.asfortranarray(x))
    np.savez("same/stored.npz", x)
    np.savez_compressed("same/deflated.npz", any_name=np.asfortranarray(x))
    safetensors_io.save("same/f32.safetensors", {"x": x})
    safetensors_io.save("same/bf16.safetensors", {"x": safetensors_io.to_bf16(x)})
    Path("same/UPPER.NPY").write_bytes(Path("same/big.npy").read_bytes())
    Path("same/.hidden.npy").write_text("not a sample")
    Path("same/README.txt").write_text("not a sample")
    with mock.patch.object(zipfile, "ZIP64_LIMIT", 1):
        np.savez_compressed("same/zip64.npz", x)
    np.testing.assert_array_equal(read_back("matrix", "same"), np.tile(x, (14, 1)))


def check_large_array() -> None:
    """A column-major array may hold more samples than are transposed at once."""
    large = random.random((700, 70, 100), np.float32)
    np.savez("large.npz", np.asfortranarray(large))
    np.testing.assert_array_equal(read_back("cube", "large.npz"), large)
    for name in ("large.npz", "out.npy"):
        Path(name).unlink()


check_formats()
check_large_array()
