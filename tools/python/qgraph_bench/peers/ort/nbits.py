"""ONNX Runtime's quantizers, applied to chains of matrices."""

import logging
from collections.abc import Callable, Iterable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper
from onnxruntime.quantization import QuantType, quantize_dynamic
from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer

from qgraph_export.errors import UserError
from qgraph_export.model import Array

from .run import create_session

_OPSET, _IR_VERSION = 21, 10

# Importing the quantizer makes every library's logger report its progress.
logging.getLogger().setLevel(logging.ERROR)


def quantize_chain(weights: Iterable[Array], rows: int, **settings: Any) -> Any:
    """Returns a packed model that multiplies `x` by the transpose of each weight in turn.

    The settings are those of `MatMulNBitsQuantizer`.
    """

    def quantize(layer: Any) -> Any:
        quantizer = MatMulNBitsQuantizer(layer, **settings)
        quantizer.process()
        return quantizer.model.model

    return _join(weights, rows, quantize)


def quantize_chain_dynamically(weights: Iterable[Array]) -> Any:
    """Returns such a model for any number of rows, in int8 with a scale for each channel."""

    def quantize(layer: Any) -> Any:
        with TemporaryDirectory() as scratch:
            path = Path(scratch) / "layer.onnx"
            quantize_dynamic(layer, path, per_channel=True, weight_type=QuantType.QInt8)
            return onnx.load(path)

    return _join(weights, "rows", quantize)


def _join(weights: Iterable[Array], rows: int | str, quantize: Callable[[Any], Any]) -> Any:
    """Goes layer by layer, since the float weights together may exceed what a protobuf holds."""
    chain = None
    for index, weight in enumerate(weights):
        layer = quantize(_float_layer(weight, index, rows))
        if any(node.op_type == "MatMul" for node in layer.graph.node):
            raise UserError("ONNX Runtime left a product in float")
        if chain is None:
            chain = layer
        else:
            chain.graph.node.extend(layer.graph.node)
            chain.graph.initializer.extend(layer.graph.initializer)
            chain.graph.output[0].CopyFrom(layer.graph.output[0])
    return chain


def _float_layer(weight: Array, index: int, rows: int | str) -> Any:
    source, result = f"x{index}" if index else "x", f"x{index + 1}"
    graph = helper.make_graph(
        [helper.make_node("MatMul", [source, f"w{index}"], [result], f"layer{index}")],
        "chain",
        [helper.make_tensor_value_info(source, TensorProto.FLOAT, (rows, weight.shape[1]))],
        [helper.make_tensor_value_info(result, TensorProto.FLOAT, (rows, weight.shape[0]))],
        [numpy_helper.from_array(weight.T, f"w{index}")],
    )
    opsets = [helper.make_opsetid("", _OPSET)]
    return helper.make_model(graph, opset_imports=opsets, ir_version=_IR_VERSION)


def round_weight(weight: Array, group_size: int) -> Array:
    """Returns the weight as MatMulNBits sees it, with zero points: its product with an identity."""
    inputs = weight.shape[1]
    model = quantize_chain([weight], inputs, bits=4, block_size=group_size, is_symmetric=False)
    session = create_session(model.SerializeToString(), threads=1)
    return session.run(None, {"x": np.eye(inputs, dtype=np.float32)})[0].T
