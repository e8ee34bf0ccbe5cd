"""Writes the demo's images, and quant-run's logits and classes, for programs in C.

Usage: demo_files.py SAMPLES
"""

import sys
from pathlib import Path

import numpy as np

np.load(sys.argv[1])["image"].tofile("images.bin")
logits = np.load("out.npz")["output0"]
logits.tofile("logits.bin")
classes = logits.reshape(-1, 10).argmax(1)
Path("classes.txt").write_text("".join(f"class {best}\n" for best in classes))
