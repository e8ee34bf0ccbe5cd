"""Writes damaged copies of deploy/small.weights."""

import os
from pathlib import Path

good = Path("deploy/small.weights").read_bytes()
files = {
    "empty": b"",
    "short": good[:-1],
    "long": good + b"\0",
    "newer": good[:8] + b"\2" + good[9:],
}
for i, byte in enumerate(good):
    files[f"bad/flip{i}"] = good[:i] + bytes([byte ^ 1 << i % 8]) + good[i + 1 :]
    files[f"bad/cut{i}"] = good[:i]
Path("bad").mkdir()
os.mkfifo("pipe")
for name, contents in files.items():
    Path(name).write_bytes(contents)
