"""Checks that each function of two modules gives the same bits on rows of three floats."""

import re
import sys
from pathlib import Path

import numpy as np

from support.tools import run

original, exported = sys.argv[1:]
samples, results = f"{exported}.in.npy", f"{exported}.out.npy"
ties = np.arange(-150, 150) / 8
spread = np.random.default_rng(0).normal(scale=40, size=300)
np.save(samples, np.concatenate([ties, spread]).astype(np.float32).reshape(-1, 3))


def compute(model, entry):
    flags = [f"--entry={entry}", f"--input={samples}", f"--output={results}"]
    run("quant-run", model, *flags)
    return np.load(results)


entries = re.findall(r"^func\.func @(\w+)", Path(original).read_text(), re.MULTILINE)
assert entries
for entry in entries:
    np.testing.assert_array_equal(
        compute(exported, entry), compute(original, entry), entry, strict=True
    )
