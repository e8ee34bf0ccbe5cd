"""Runs many samples into a folder that also holds the user's files.

Usage: folder.py MODEL
"""

import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np

from support.tools import user_seconds


def start(count):
    np.save("x.npy", np.arange(count, dtype="f"))
    flags = ["--entry=scalar", "--input=x.npy", "--output=out/", "--threads=1"]
    return subprocess.Popen(["quant-run", sys.argv[1], *flags])


def time_run(count):
    before = user_seconds()
    assert start(count).wait() == 0
    return user_seconds() - before


def list_results():
    return sorted(path.name for path in Path("out").iterdir())


Path("out/sample0009.npz").mkdir(parents=True)
others = [
    "sample1.npz",
    "sample0001.npy",
    "sample20240131.npz",
    "sample000a.npz",
    "my-sample0003.npz",
]
for name in others:
    Path("out", name).write_text("mine")
others.append("sample0009.npz")

# The numbers of the results grow past four digits.
few = time_run(4)
many = time_run(10_001)
assert len(list_results()) == 10_001 + len(others)
assert np.load("out/sample10000.npz")["output0"] == 10_000
assert many < few + 1, (few, many)

# A shorter run removes the results that it does not replace.
time_run(2)
expected = sorted([*others, "sample0000.npz", "sample0001.npz"])
assert list_results() == expected

# A run that is stopped leaves them as they were.
process = start(10_000_000)
while not any(Path("out").glob(".*/sample0000009.npz")):
    assert process.poll() is None
    time.sleep(0.01)
process.terminate()
assert process.wait() == -signal.SIGTERM
assert list_results() == expected
