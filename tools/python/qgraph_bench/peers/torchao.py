"""Runs a model that torchao has quantized, compiled by Inductor."""

from functools import partial

import torch
import torchao.quantization.pt2e.quantizer.x86_inductor_quantizer  # noqa: F401  (adds the fusions)
from torch._inductor import config

from qgraph_export.commands import silence_libraries
from qgraph_export.model import Tensors
from qgraph_export.torch_model import results_to_numpy

from .runner import Runner, serve


def _load(path: str, threads: int, _: Tensors, *, exact: bool = False) -> Runner:
    """The exact model is not compiled, so it multiplies the rounded values as floats."""
    torch.set_num_threads(threads)
    torch.set_grad_enabled(False)
    # Only a frozen model gets int8 kernels.
    config.freezing = True
    config.compile_threads = 1
    model = torch.compile(torch.export.load(path).module(), disable=exact)
    return lambda sample: results_to_numpy(model(*map(torch.from_numpy, sample.values())))


if __name__ == "__main__":
    silence_libraries()
    serve(_load, partial(_load, exact=True))
