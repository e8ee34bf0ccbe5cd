"""Calibrates a model with torchao's PT2E flow and ExecuTorch's XNNPACK quantizer."""

import math
from dataclasses import dataclass, field, replace
from operator import attrgetter
from typing import Any

import numpy as np
import torch
from executorch.backends.xnnpack.quantizer import xnnpack_quantizer as xnnpack
from torchao.quantization import pt2e
from torchao.quantization.pt2e.quantize_pt2e import prepare_pt2e

from ..validation.sites import Parameters

PRODUCTS = ("conv2d", "linear")
# QGraph's least scale. XNNPACK's configuration has 2^-12.
_LEAST_SCALE = 2.0**-100
# QGraph's kind of layer for each operator; an operator that works in place has the same.
_KINDS = {
    "conv2d": "conv2d",
    "linear": "linear",
    "add": "add",
    "cat": "concat",
    "max_pool2d": "max_pool2d",
    "adaptive_avg_pool2d": "avg_pool2d",
    "upsample_nearest2d": "upsample_nearest2d",
    "relu": "clamp",
    "hardtanh": "clamp",
}
# Their results hold the values of their operands, so both count as one tensor.
_IDENTITIES = ("flatten", "dropout", "view", "reshape")


@dataclass(eq=False)
class Tensor:
    """An activation, and the operator that makes it."""

    name: str
    # A kind of layer, or "input".
    kind: str
    operands: list["Tensor"]
    readers: list["Tensor"] = field(default_factory=list)
    extremes: tuple[float, float] = (math.inf, -math.inf)
    # The tensors of a sharing group have the same one.
    observer: Any = None
    # Of the operator, if it is a product.
    weight_observer: Any = None
    bias: Any = 0.0


def parameters(observer: Any) -> Parameters:
    """Returns what an observer has decided."""
    scale, zero_point = observer.calculate_qparams()
    return Parameters(np.atleast_1d(scale.detach().numpy()), int(zero_point.unique()))


def observe(tensors: list[Tensor]) -> Parameters:
    """Returns what torchao would decide if these tensors were a sharing group."""
    spec = _configuration().input_activation
    observer = spec.observer_or_fake_quant_ctr(
        dtype=spec.dtype, qscheme=spec.qscheme, quant_min=spec.quant_min, quant_max=spec.quant_max
    )
    observer(torch.tensor([each.extremes for each in tensors]))
    return parameters(observer)


def calibrate(model: Any, images: Any) -> list[Tensor]:
    """Calibrates on one image at a time, and returns the activations in the graph's order."""
    quantizer = xnnpack.XNNPACKQuantizer().set_global(_configuration())
    prepared = prepare_pt2e(torch.export.export(model, (images[:1],)).module(), quantizer)
    tensors = _trace(prepared)

    class Recorder(torch.fx.Interpreter):
        def run_node(self, node: Any) -> Any:
            value = super().run_node(node)
            if tensor := tensors.get(node):
                low, high = tensor.extremes
                tensor.extremes = min(low, float(value.min())), max(high, float(value.max()))
            return value

    with torch.no_grad():
        for image in images.split(1):
            Recorder(prepared).run(image)
    return list(dict.fromkeys(tensors.values()))


def _configuration() -> Any:
    """Returns XNNPACK's per-channel configuration, with min-max observers."""

    def using(observer: Any, spec: Any) -> Any:
        return replace(spec, observer_or_fake_quant_ctr=observer.with_args(eps=_LEAST_SCALE))

    config = xnnpack.get_symmetric_quantization_config(is_per_channel=True)
    activation = using(pt2e.MinMaxObserver, config.input_activation)
    weight = using(pt2e.PerChannelMinMaxObserver, config.weight)
    return replace(config, input_activation=activation, output_activation=activation, weight=weight)


def _trace(prepared: Any) -> dict[Any, Tensor]:
    """Returns the tensor of each node that holds an activation, observers included."""
    tensors: dict[Any, Tensor] = {}
    for node in prepared.graph.nodes:
        operands = [tensors[each] for each in node.all_input_nodes if each in tensors]
        module = prepared.get_submodule(node.target) if node.op == "call_module" else None
        if node.op == "placeholder":
            tensors[node] = Tensor(node.name, "input", [])
        elif isinstance(module, pt2e.ObserverBase) and operands:
            tensors[node] = operands[0]
            assert operands[0].observer in (None, module), f"{node} is observed twice"
            operands[0].observer = module
        elif node.op == "call_function" and operands:
            operator = node.target.overloadpacket.__name__.rstrip("_")
            if operator in _IDENTITIES:
                tensors[node] = operands[0]
                continue
            tensor = tensors[node] = Tensor(node.name, _KINDS[operator], operands)
            if tensor.kind in PRODUCTS:
                _, weight, *bias = node.all_input_nodes
                tensor.weight_observer = prepared.get_submodule(weight.target)
                if bias:
                    tensor.bias = attrgetter(bias[0].target)(prepared).detach().numpy()
            for operand in operands:
                operand.readers.append(tensor)
    return tensors
