"""Compares borders.mlir, which takes and returns integers, with plain.mlir.

Usage: recipes_borders.py SAMPLES
"""

import re
import sys
from pathlib import Path

import numpy as np

from support.tools import evaluate

ENCODING = r"quantized = \{scale = (\S+) : f32, zero_point = (-?\d+)"
found = re.findall(ENCODING, Path("borders.mlir").read_text())
(x_scale, x_zero), (y_scale, y_zero) = [(np.float32(s), int(z)) for s, z in found]
(x,) = np.load(sys.argv[1]).values()
codes = np.clip(np.rint(x * (np.float32(1) / x_scale)) + x_zero, -128, 127)
np.save("codes.npy", codes.astype(np.int8))
y = evaluate("codes.npy", "borders.mlir")
assert y.dtype == np.int8
expected = np.clip(evaluate(sys.argv[1], "plain.mlir") / y_scale + y_zero, -128, 127)
assert np.abs(y.ravel() - expected.ravel()).max() <= 0.501
