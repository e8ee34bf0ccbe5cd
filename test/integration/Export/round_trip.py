"""Checks that each function of two modules gives the same bits on rows of three floats."""

import re
import subprocess
import sys
from pathlib import Path

import numpy as np

original, exported = sys.argv[1:]
samples, results = f"{exported}.in.npy", f"{exported}.out.npy"
ties = np.arange(-150, 150) / 8
spread = np.random.default_rng(0).normal(scale=40, size=300)
np.save(samples, np.concatenate([ties, spread]).astype(np.float32).reshape(-1, 3))


def run(model, entry):
    flags = [f"--entry={entry}", f"--input={samples}", f"--output={results}"]
    subprocess.run(["quant-run", model, *flags], check=True)
    return np.load(results)


entries = re.findall(r"^func\.func @(\w+)", Path(original).read_text(), re.MULTILINE)
assert entries
for entry in entries:
    np.testing.assert_array_equal(run(exported, entry), run(original, entry), entry, strict=True)
