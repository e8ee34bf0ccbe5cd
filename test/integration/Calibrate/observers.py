"""Holds the range of each observer to its definition, computed from the raw values."""

import itertools
import re

import numpy as np

from support.seeded import random
from support.tools import run

np.save("small.npy", np.float32([[-1, 2]]))
np.save("nan.npy", np.float32([[1, np.nan]]))

OBSERVERS = ["minmax", "moving_average", "percentile", "percentile:99", "mse", "entropy"]
SPECS = [
    ("i8", -128, 127, False),
    ("i8", -127, 127, True),
    ("ui8", 0, 15, False),
    ("i8", -8, 7, True),
    ("i16", -32768, 32767, False),
]
SITES = list(itertools.product(OBSERVERS, SPECS))


def parse_float(text):
    return np.uint32(int(text, 16)).view(np.float32) if "x" in text else np.float32(text)


def calibrate(samples):
    np.save("samples.npy", samples)
    tensor = f"tensor<{samples.shape[1]}xf32>"
    model = f"func.func @main(%0: {tensor}) -> {tensor} {{\n"
    for i, (observer, (storage, qmin, qmax, symmetric)) in enumerate(SITES):
        spec = f"storage = {storage}, min = {qmin}, max = {qmax}, symmetric = {symmetric}".lower()
        spec = f'#qgraph.spec<{spec}, observer = "{observer}">'
        model += f'%{i + 1} = qgraph.annotate %{i} as "s{i}" ({spec}) : {tensor}\n'
    model += f"return %{len(SITES)} : {tensor}\n}}"
    flags = ["--quant-calibrate=calibration=samples.npy", "--mlir-print-op-generic"]
    text = run("quant-opt", *flags, stdin=model)
    ranges = re.findall(r"range = array<f32: (\S+), (\S+)>", text)
    return {site: tuple(map(parse_float, ends)) for site, ends in zip(SITES, ranges, strict=True)}


def grid(ends, spec):
    _, qmin, qmax, symmetric = spec
    low, high = min(float(ends[0]), 0), max(float(ends[1]), 0)
    scale = (2 * max(-low, high) if symmetric else high - low) / (qmax - qmin)
    first = qmin if symmetric else round(low / scale)
    return scale, first, first + qmax - qmin


def squared_error(x, ends, spec):
    scale, first, last = grid(ends, spec)
    return np.mean((x - np.clip(np.rint(x / scale), first, last) * scale) ** 2)


def make_histogram(x):
    low, high, width = min(x.min(), 0), max(x.max(), 0), 2.0**-149
    while high // width - low // width >= 4096:
        width *= 2
    bins, counts = np.unique(x[x != 0] // width, return_counts=True)
    return np.maximum(bins * width, x.min()), np.minimum((bins + 1) * width, x.max()), counts


def histogram_divergence(histogram, ends, spec):
    lows, highs, counts = histogram
    scale, first, last = grid(ends, spec)
    below, above = highs < (first - 0.5) * scale, lows > (last + 0.5) * scale
    kept = ~below & ~above
    if not kept.any():
        return np.inf
    levels = np.clip(np.rint((lows + highs)[kept] / 2 / scale), first, last)
    level = np.unique(levels, return_inverse=True)[1]
    p = counts[kept].astype(float)
    q = (np.bincount(level, p) / np.bincount(level))[level]
    p[0] += counts[below].sum()
    p[-1] += counts[above].sum()
    return np.sum(p * np.log(p / q))


def check(samples):
    batches = [row[np.isfinite(row)] for row in samples]
    x = np.concatenate(batches).astype(float)
    histogram, ordered = make_histogram(x), np.sort(x)
    width = np.max(histogram[1] - histogram[0])
    for (observer, spec), ends in calibrate(samples).items():
        symmetric, case = spec[3], (observer, spec, ends)
        factors = 2 ** -np.arange(0, 2.5, 0.25)
        pairs = (
            zip(factors, factors, strict=True) if symmetric else itertools.product(factors, factors)
        )
        candidates = [(x.min() * a, x.max() * b) for a, b in pairs]
        if observer == "minmax":
            assert ends == (x.min(), x.max()), case
        elif observer == "moving_average":
            extremes = np.float32([[row.min(), row.max()] for row in batches if row.size])
            mean = extremes[0]
            for batch in extremes[1:]:
                mean = mean + np.float32(0.01) * (batch - mean)
            assert ends == tuple(mean), case
        elif observer == "mse":
            least = min(squared_error(x, other, spec) for other in candidates)
            assert squared_error(x, ends, spec) <= 1.03 * least, case
        elif observer == "entropy":
            least = min(histogram_divergence(histogram, other, spec) for other in candidates)
            assert histogram_divergence(histogram, ends, spec) <= 1.03 * least + 1e-6, case
        else:
            cut = int(x.size * (1e-2 if ":" in observer else 1e-4))
            if symmetric:
                bound = np.sort(abs(x))[-1 - cut]
                expected = np.clip([-bound, bound], x.min(), x.max())
            else:
                expected = ordered[[cut // 2, -1 - cut // 2]]
            assert np.allclose(ends, expected, rtol=0, atol=width), (case, expected)


shape = (9, 4099)
growing = np.float32(random.laplace(size=shape) * np.linspace(0.1, 1, shape[0])[:, None])
growing[0], growing[3, 5] = np.inf, -np.inf
check(growing)
check(np.maximum(random.standard_normal(shape, np.float32), 0))
check(np.float32(-3 - random.exponential(size=shape)))

for value in [0, 1, -0.3, 1e-45, 3e38]:
    for site, ends in calibrate(np.full((2, 5), value, np.float32)).items():
        assert np.allclose(ends, np.float32(value), rtol=1e-6, atol=0), (value, site, ends)
largest = np.finfo(np.float32).max
for site, ends in calibrate(np.float32([[1e-45, 0], [largest] * 2, [-largest] * 2] * 2)).items():
    assert np.isfinite(ends).all() and ends[0] <= ends[1], (site, ends)
