"""Runs GPTQ on layers that are too wide for one Hessian."""

import numpy as np

from support.metrics import sqnr
from support.model_builder import write_stack
from support.seeded import normal
from support.tools import compute, measure_megabytes, quantize


def check_memory() -> None:
    write_stack([normal(200704, 4)], rows=4)
    np.save("x.npy", normal(4, 4, 200704))
    options = "--quantize=scheme=W4A16 calibration=x.npy"
    assert measure_megabytes("quant-opt", "model.mlir", options, "-o", "out.mlir") < 2000


def check_blocks() -> None:
    """Eight blocks of 1,024 inputs, and one of 128."""
    width = 8320
    weight, directions = normal(width, 16), normal(8, width)
    x, samples = (normal(rows, 8) @ directions + 0.1 * normal(rows, width) for rows in (64, 1024))
    np.save("x.npy", samples.reshape(-1, 64, width))
    write_stack([weight], rows=64)
    for scheme, names in [("W4A16", ["gptq", "gptq:permute"]), ("A8W4", ["gptq"])]:
        scores = []
        for name in ["none", *names]:
            quantize(f"scheme={scheme} calibration=x.npy algorithms={name}")
            scores.append(sqnr(compute(x), x @ weight))
        assert min(scores[1:]) > scores[0] + 10, (scheme, scores)


check_memory()
check_blocks()
