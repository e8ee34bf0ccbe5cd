"""Gives a peer's runtime those options of quant-run that the benchmarks use."""

import argparse
from collections.abc import Callable
from pathlib import Path

import numpy as np

from qgraph_export.model import Tensors
from qgraph_export.samples import write_samples

from ..artifacts import read_batches
from ..timing import serve_blocks

# Gives the results for one sample, as arrays or as what converts to them.
Runner = Callable[[Tensors], Tensors]
# Takes a model's path, a number of threads and the first input, which is the one that is timed.
Loader = Callable[[str, int, Tensors], Runner]


def add_run_options(parser: argparse.ArgumentParser) -> None:
    """Adds the options that `evaluate` and `timed` give an engine."""
    parser.add_argument("--input", type=Path, required=True)
    parser.add_argument("--threads", type=int, default=1)
    mode = parser.add_mutually_exclusive_group(required=True)
    mode.add_argument("--output", type=Path)
    mode.add_argument("--benchmark-blocks", action="store_true")


def serve(load: Loader, load_exact: Loader | None = None) -> None:
    """Writes a model's results, a sample at a time, or times it on its whole input.

    `--exact` picks the loader whose products cannot saturate.
    """
    parser = argparse.ArgumentParser()
    parser.add_argument("model")
    add_run_options(parser)
    if load_exact:
        parser.add_argument("--exact", dest="load", action="store_const", const=load_exact)
    parser.set_defaults(load=load)
    options = parser.parse_args()
    samples = read_batches(options.input) if options.output else [dict(np.load(options.input))]
    run = options.load(options.model, options.threads, samples[0])
    if options.output:
        results = ({name: np.asarray(x) for name, x in run(each).items()} for each in samples)
        write_samples(results, options.output)
    else:
        serve_blocks(lambda: run(samples[0]))
