"""Calibrates model.mlir on few samples and on many."""

import re
from pathlib import Path

import numpy as np

from support.tools import measure_megabytes


def calibrate(samples):
    """Returns the peak memory, in MiB. A sample's activations take one."""
    np.save("x.npy", np.ones((samples, 1), "f"))
    option = "--quant-calibrate=calibration=x.npy save-statistics=statistics.json"
    return measure_megabytes("quant-opt", "model.mlir", option, "-o", "out.mlir")


few, many = calibrate(2), calibrate(128)
assert many - few < 32, (few, many)
counts = re.search(r'"counts":\s*\[([^]]*)\]', Path("statistics.json").read_text())[1]
assert max(map(int, counts.split(","))) == 2**25, counts
