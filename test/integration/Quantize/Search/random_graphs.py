"""Quantizes seeded networks to 4 bits with each algorithm, and under a bound.

Usage: random_graphs.py FIRST_SEED COUNT
"""

import re

import numpy as np

from support.metrics import total_sqnr
from support.random_graphs import write_graph
from support.seeded import normal, seeds_from_arguments
from support.tools import quantize, run, run_ours

OPTIONS = "scheme=A8W4 calibration=x.npy"


def score(algorithm, x, expected):
    quantize(f"{OPTIONS} algorithms={algorithm}")
    return total_sqnr(run_ours("out.mlir", [x], "--threads=1"), expected)


gains = {"gptq": [], "bias-correction": []}
for seed in seeds_from_arguments():
    shape = write_graph(seed).shape
    # The inputs of a sample are correlated, and have a mean.
    samples = normal(65, *shape) * 0.3 + normal(65, *[1] * len(shape)) * 0.3 + 1
    np.save("x.npy", samples[1:])
    expected = run_ours("model.mlir", samples[:1], "--threads=1")
    plain = score("none", samples[0], expected)
    for name, values in gains.items():
        values.append(score(name, samples[0], expected) - plain)

    quantize(f"{OPTIONS} algorithms=none min-sqnr=22")
    compared = run("quant-run", "out.mlir", "--input=x.npy", "--compare=model.mlir", "--threads=1")
    figures = [float(text) for text in re.findall(r"SQNR (\S+) dB", compared)]
    assert len(figures) == len(expected) and all(each > 21 for each in figures), (seed, compared)
for name, values in gains.items():
    assert min(values) > -1, (name, values)
    # Some networks have nothing to gain, so it takes several to show the usual gain.
    assert len(values) < 5 or np.median(values) > 2, (name, values)
