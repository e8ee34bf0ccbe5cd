"""Checks the generated exp, erf and row maximum against float64.

Usage: math_functions.py MODEL FOLDER
"""

import math
import sys

import numpy as np

from support.tools import enter, run_ours

model = sys.argv[1]
enter(sys.argv[2])
SPECIAL = [0.0, -0.0, np.inf, -np.inf, 1e30, -1e30, 1e-30, 88.72, 88.73, -87.3, -104]


def check(function, exact, end, ulps):
    x = np.float32([*np.linspace(-end, end, 200_001), *np.geomspace(1e-30, 1, 1000), *SPECIAL])
    (actual,) = run_ours(model, [x], entry=function)
    with np.errstate(over="ignore"):
        expected = exact(x.astype(np.float64)).astype(np.float32)
    tolerance = {"rtol": ulps * 2.0**-23, "atol": 2e-38}
    np.testing.assert_allclose(actual, expected, **tolerance, err_msg=function)
    assert np.abs(actual).max() <= np.abs(expected).max()


check("exp", np.exp, 90, 2)
check("erf", np.vectorize(math.erf), 6, 4)

rows = np.random.default_rng(0).normal(size=[6, 37]).astype(np.float32)
rows[1] = -np.abs(rows[1])
rows[2] = -np.inf
rows[3, 20] = np.inf
np.testing.assert_array_equal(run_ours(model, [rows], entry="maximum")[0], rows.max(1))
assert np.isnan(run_ours(model, [rows], entry="nan")).all()
print("all agree")
