"""Runs a model in ONNX Runtime, with the options of quant-run that the benchmark uses."""

from functools import partial
from typing import Any

import onnxruntime

from qgraph_export.model import Tensors

from ..runner import Runner, serve


def create_session(
    model: str | bytes, threads: int, *, exact: bool = False, sizes: dict[str, int] | None = None
) -> Any:
    """Loads a model for the CPU with every graph optimization. `sizes` fixes symbolic axes."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_ALL
    options.intra_op_num_threads = threads
    options.inter_op_num_threads = 1
    if exact:
        # Makes the weights unsigned, for kernels that widen both operands.
        options.add_session_config_entry("session.x64quantprecision", "1")
    for dimension, size in (sizes or {}).items():
        options.add_free_dimension_override_by_name(dimension, size)
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])


def _load(path: str, threads: int, example: Tensors, *, exact: bool = False) -> Runner:
    """Bound buffers keep Python's copies out of the times."""
    session = create_session(path, threads, exact=exact)
    sizes = {
        dimension: size
        for each in session.get_inputs()
        for dimension, size in zip(each.shape, example[each.name].shape, strict=True)
        if isinstance(dimension, str)
    }
    if sizes:
        # QGraph's model has static shapes, so ONNX Runtime may specialize on them too.
        session = create_session(path, threads, exact=exact, sizes=sizes)
    names = [output.name for output in session.get_outputs()]
    results = dict(zip(names, session.run(None, example), strict=True))
    binding = session.io_binding()
    for name, result in results.items():
        binding.bind_ortvalue_output(name, onnxruntime.OrtValue.ortvalue_from_numpy(result))

    def run(sample: Tensors) -> Tensors:
        for name, value in sample.items():
            binding.bind_cpu_input(name, value)
        session.run_with_iobinding(binding)
        return results

    return run


if __name__ == "__main__":
    serve(_load, partial(_load, exact=True))
