"""Runs q.mlirbc beside NumPy, on random, special and empty weights."""

import numpy as np

from support.metrics import assert_close
from support.seeded import random
from support.tools import run_ours

np.seterr(all="ignore")


def quantize(weight):
    weight = weight.astype("f")
    scales = np.abs(weight).max(0, initial=1e-30)
    scales[~np.isfinite(scales)] = np.nan
    codes = np.nan_to_num(np.rint(weight * (np.float32(127) / scales)))
    return codes.clip(-127, 127).astype("i1"), scales


# Columns of ties, zeros, tiny numbers and huge ones, all exact in bf16.
special = np.array(
    [[127, 0, 2**-120, 2.0**127], [0.5, 0, 0, -(2.0**126)], [-1.5, 0, -(2**-105), 1]], "f"
)
wide = random.normal(size=(37, 300))
wide[:, 1] = 0
infinite = special.copy()
infinite[1, 0] = np.inf
for w, single in [
    (wide, np.vstack([wide, wide / 3])),
    (wide[:0], infinite),
    (wide[:, :0], wide[:0, :0]),
]:
    x, w, single = random.normal(size=(2, len(w))).astype("f"), w.astype("f2"), single.astype("f")
    codes, scales = quantize(w)
    expected = [codes, scales, *quantize(single), *quantize(special)]
    for target in ["cpu", "linalg"]:
        *ours, y = run_ours("q.mlirbc", [x, w, single, special], f"--target={target}")
        for actual, wanted in zip(ours, expected, strict=True):
            np.testing.assert_array_equal(actual, wanted.ravel(), target)
        assert_close([y], [(x @ (codes * (scales / 127))).ravel()], target)
