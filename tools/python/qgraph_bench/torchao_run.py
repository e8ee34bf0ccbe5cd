"""Runs a model that torchao has quantized, lowered to oneDNN's int8 operators."""

from collections.abc import Callable

import torch
import torchao.quantization.pt2e.quantizer.x86_inductor_quantizer  # noqa: F401  (adds the fusions)
from torchao.quantization.pt2e.lowering import lower_pt2e_quantized_to_x86

from qgraph_export.model import Tensors
from qgraph_export.torch_model import results_to_numpy

from .peer_runner import serve


def _load(path: str, threads: int, example: Tensors) -> Callable[[Tensors], Tensors]:
    torch.set_num_threads(threads)
    torch.set_grad_enabled(False)
    arguments = tuple(map(torch.from_numpy, example.values()))
    model = lower_pt2e_quantized_to_x86(torch.export.load(path).module(), arguments)
    return lambda sample: results_to_numpy(model(*map(torch.from_numpy, sample.values())))


if __name__ == "__main__":
    serve(_load)
