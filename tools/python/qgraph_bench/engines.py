"""An engine is the command that runs one model: `quant-run MODEL`, or a peer with its options."""

import os
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from qgraph_export.errors import UserError
from qgraph_export.model import Array, Tensors

from .processes import Command, run


def evaluate(engine: Command, samples: Path, threads: int | None = None) -> Tensors:
    """Returns the results for all samples, by default on every CPU."""
    count = threads or len(os.sched_getaffinity(0))
    with TemporaryDirectory() as scratch:
        output = Path(scratch) / "results.npz"
        run([*engine, f"--input={samples}", f"--output={output}", f"--threads={count}"])
        return dict(np.load(output))


def first(results: Tensors) -> Array:
    """Returns a model's first result."""
    return next(iter(results.values()))


def timed(engine: Command, sample: Path, threads: int) -> Command:
    """Returns the command that times the first sample, in the blocks of timing.py."""
    return [*engine, f"--input={sample}", f"--threads={threads}", "--benchmark-blocks"]


def confined(command: Command, threads: int, *, avx2: bool = False) -> Command:
    """Returns a command that runs on the first `threads` CPUs, and with `avx2` on no more."""
    cpus = sorted(os.sched_getaffinity(0))
    if threads > len(cpus):
        raise UserError(f"{threads} threads need as many CPUs, but there are {len(cpus)}")
    variables = ["env", "QRT_ISA=avx2", "ONEDNN_MAX_CPU_ISA=AVX2"] if avx2 else []
    return ["taskset", "--cpu-list", ",".join(map(str, cpus[:threads])), *variables, *command]
