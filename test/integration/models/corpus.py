"""Quantizes a model on random samples into q.mlir, and compares the two.

Usage: corpus.py MODEL SCHEME SIZE...
"""

import re
import sys

import numpy as np

from support.seeded import random
from support.tools import run

model, scheme, *sizes = sys.argv[1:]
np.save("x.npy", random.standard_normal([int(size) for size in sizes], np.float32))
run("quant-opt", model, f"--quantize=scheme={scheme} calibration=x.npy", "-o", "q.mlir")
compared = run("quant-run", "q.mlir", "--input=x.npy", f"--compare={model}")
figures = [float(text) for text in re.findall(r"SQNR (\S+) dB", compared)]
# An infinite SQNR would mean that nothing was quantized.
assert figures and all(25 < figure < 100 for figure in figures), compared
