"""Checks the report's figures for toy.signs against NumPy: they are its second result's.

Usage: toy_two_results.py SAMPLES REPORT
"""

import json
import sys
from pathlib import Path

import numpy as np

x = np.load(sys.argv[1]).astype(float)
report = json.loads(Path(sys.argv[2]).read_text())
layer = report["layers"][0]
assert layer["name"] == "signs_0"

scale = report["ranges"][layer["ranges"][0]]["scale"]
rounded = np.rint(x / scale) * scale
first, second = (
    10 * np.log10(np.sum(part(x, 0) ** 2) / np.sum((part(rounded, 0) - part(x, 0)) ** 2))
    for part in (np.maximum, np.minimum)
)
assert first > second + 20
np.testing.assert_allclose([layer["own_sqnr_db"], layer["accumulated_sqnr_db"]], second, atol=0.01)
