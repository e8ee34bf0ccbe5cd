"""Runs a model in ONNX Runtime, with the options of quant-run that the benchmark uses."""

import argparse
from typing import Any

import numpy as np
import onnxruntime

from qgraph_export.model import Tensors

from .timing import serve_blocks


def session_options(threads: int) -> Any:
    """Returns options with every graph optimization."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_ALL
    options.intra_op_num_threads = threads
    options.inter_op_num_threads = 1
    return options


def create_session(path: str | bytes, options: Any) -> Any:
    """Loads a model for the CPU."""
    return onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])


def _open_session(path: str, threads: int, sample: Tensors) -> Any:
    options = session_options(threads)
    # QGraph's model has static shapes, so ONNX Runtime may specialize on them too.
    for each in create_session(path, options).get_inputs():
        for dimension, size in zip(each.shape, sample[each.name].shape, strict=True):
            if isinstance(dimension, str):
                options.add_free_dimension_override_by_name(dimension, size)
    return create_session(path, options)


def split_samples(path: str) -> list[Tensors]:
    """Reads a .npz file as batches of one."""
    stacked = dict(np.load(path))
    count = len(next(iter(stacked.values())))
    return [{name: value[i : i + 1] for name, value in stacked.items()} for i in range(count)]


def _serve_blocks(session: Any, sample: Tensors) -> None:
    """Speaks the protocol of timing.py. Bound buffers keep Python's copies out of the times."""
    binding = session.io_binding()
    for name, value in sample.items():
        binding.bind_cpu_input(name, value)
    results = [onnxruntime.OrtValue.ortvalue_from_numpy(r) for r in session.run(None, sample)]
    for output, result in zip(session.get_outputs(), results, strict=True):
        binding.bind_ortvalue_output(output.name, result)
    serve_blocks(lambda: session.run_with_iobinding(binding))


def main() -> None:
    """Writes the model's results, or times it."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("--input", required=True)
    parser.add_argument("--threads", type=int, default=0)
    mode = parser.add_mutually_exclusive_group(required=True)
    mode.add_argument("--output")
    mode.add_argument("--benchmark-blocks", action="store_true")
    options = parser.parse_args()
    samples = split_samples(options.input)
    session = _open_session(options.model, options.threads, samples[0])
    if options.benchmark_blocks:
        _serve_blocks(session, samples[0])
        return
    columns = zip(*(session.run(None, sample) for sample in samples), strict=True)
    names = [output.name for output in session.get_outputs()]
    np.savez(options.output, **dict(zip(names, map(np.concatenate, columns), strict=True)))


if __name__ == "__main__":
    main()
