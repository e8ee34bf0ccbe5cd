"""A layer in ONNX Runtime's form of each scheme."""

import logging
from pathlib import Path

import numpy as np
import onnx
from onnxruntime import quantization
from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer

from qgraph_export.samples import write_tensors

from ..peers.ort.quantize import Samples

_GROUP_SIZE = 128
# The bits of a weight, and the least precision of the activations: 1 is f32, and 4 is int8.
_PACKED = {"W4A16": (4, 1), "W8A16": (8, 1), "W4A8_DYNAMIC": (4, 4)}


def quantize(source: Path, sample: Path, scheme: str) -> tuple[Path, Path] | None:
    """Returns the model and its input, or None for a scheme that ONNX Runtime lacks."""
    logging.getLogger().setLevel(logging.ERROR)
    model, signed = source.with_stem(f"peer-{scheme}"), quantization.QuantType.QInt8
    if scheme in _PACKED:
        bits, level = _PACKED[scheme]
        quantizer = MatMulNBitsQuantizer(
            onnx.load(source), bits=bits, block_size=_GROUP_SIZE, accuracy_level=level
        )
        quantizer.process()
        onnx.save(quantizer.model.model, model)
    elif scheme == "W8A8_DYNAMIC":
        quantization.quantize_dynamic(source, model, per_channel=True, weight_type=signed)
    elif scheme == "W8A8":
        quantization.quantize_static(
            source,
            model,
            Samples(sample),
            quantization.QuantFormat.QOperator,
            per_channel=True,
            activation_type=quantization.QuantType.QUInt8,
            weight_type=signed,
            extra_options={"ForceQuantizeNoInputCheck": True},
        )
        return model, _take_codes(model, sample)
    else:
        return None
    return model, sample


def _take_codes(path: Path, sample: Path) -> Path:
    """Removes the conversions at the model's ends, which ours lacks too. Returns its new input."""
    model = onnx.load(path)
    graph, inputs = model.graph, dict(np.load(sample))
    for node in list(graph.node):
        if node.op_type == "QuantizeLinear":
            ends, outer, inner = graph.input, node.input[0], node.output[0]
        elif node.op_type == "DequantizeLinear":
            ends, outer, inner = graph.output, node.output[0], node.input[0]
        else:
            continue
        for end in (each for each in ends if each.name == outer):
            end.name, end.type.tensor_type.elem_type = inner, onnx.TensorProto.UINT8
            graph.node.remove(node)
            if outer in inputs:
                inputs[inner] = np.uint8(np.clip(inputs.pop(outer) * 32 + 128, 0, 255))
    onnx.save(model, path)
    write_tensors(inputs, path.with_suffix(".npz"))
    return path.with_suffix(".npz")
