"""Reads each side's quantized model as the nodes that coverage.py counts."""

import math
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from ..compiler import WITHOUT_WEIGHTS, Compiler
from .coverage import Kind, Node


def _by_name(kinds: Mapping[Kind, str]) -> dict[str, Kind]:
    return {name: kind for kind, names in kinds.items() for name in names.split()}


# OpenVINO's opset takes most of its names from ONNX.
_OPERATORS = _by_name(
    {
        Kind.CONVOLUTION: "Conv ConvInteger Convolution GroupConvolution",
        Kind.LINEAR: "Gemm MatMul MatMulInteger",
        Kind.ADD: "Add",
        Kind.GATHER: "Gather",
        Kind.NORM: "LayerNormalization MVN",
        Kind.SOFTMAX: "Softmax",
        Kind.GELU: "Erf Gelu",
        Kind.ROUND: "QuantizeLinear DynamicQuantizeLinear FakeQuantize",
        Kind.LAYOUT: "DequantizeLinear Flatten MaxPool Reshape Squeeze Transpose Unsqueeze",
        Kind.SHAPE: "Shape ShapeOf",
        Kind.OUTPUT: "Result",
    }
)
_ATEN = _by_name(
    {
        Kind.CONVOLUTION: "conv2d",
        Kind.LINEAR: "linear matmul",
        Kind.ADD: "add",
        Kind.GATHER: "embedding",
        Kind.NORM: "layer_norm",
        Kind.SOFTMAX: "softmax",
        Kind.GELU: "gelu",
        Kind.ROUND: "dequantize_per_tensor dequantize_per_channel",
        Kind.LAYOUT: "contiguous flatten permute reshape transpose view",
    }
)
# The first pattern that an op's text, with its body, matches.
_MLIR = {
    r"= linalg\.\w*conv_": Kind.CONVOLUTION,
    r"= linalg\.\w*matmul\b": Kind.LINEAR,
    r"= qgraph\.dequantize [^:]*: \(tensor<\w*i8>": Kind.ROUND,
    r"= (tensor\.(pad|\w+_shape|extract_slice)|linalg\.(transpose|broadcast))\b": Kind.LAYOUT,
    r"tensor\.extract ": Kind.GATHER,
    r"math\.rsqrt": Kind.NORM,
    r"math\.exp|linalg\.softmax": Kind.SOFTMAX,
    r"math\.erf": Kind.GELU,
    r"arith\.addf": Kind.ADD,
}
_MLIR_OP = re.compile(r"^    (%\w+).*\n(?:    [ ^}].*\n)*", re.MULTILINE)
_MLIR_ARGUMENT = re.compile(r"(%arg\d+): tensor<\w*?([fi])\d+>")
_MLIR_SHAPE = re.compile(r"tensor<([\dx]+)x[a-z]")


def read_mlir(
    compiler: Compiler, model: Path, *, int16_as_int8: bool = False, dynamic_size: int = 1
) -> list[Node]:
    """Reads each function that `--quantize` writes, with one size for all dynamic axes."""
    text = compiler.opt(model, *WITHOUT_WEIGHTS, "--mlir-elide-resource-strings-if-larger=16")
    if int16_as_int8:
        text = text.replace("i16>", "i8>")
    functions = text.replace("?x", f"{dynamic_size}x").split("\n  func.func ")[1:]
    return [node for each in functions for node in _read_function(each)]


def _read_function(text: str) -> list[Node]:
    nodes = [_input(name, letter == "f") for name, letter in _MLIR_ARGUMENT.findall(text)]
    for match in _MLIR_OP.finditer(text):
        op = match[0]
        kind = next((each for key, each in _MLIR.items() if re.search(key, op)), Kind.OTHER)
        operands = re.findall(r"%\w+", op.splitlines()[0].partition(" outs(")[0])[1:]
        if kind is Kind.GATHER:
            operands = [*re.findall(r"tensor\.extract (%\w+)", op)[:1], *operands, None]
        count = 0
        if kind in (Kind.CONVOLUTION, Kind.LINEAR):
            left, right, result, *_ = ([*map(int, s.split("x"))] for s in _MLIR_SHAPE.findall(op))
            if "conv_2d_ngchw" in op:
                result[1:3] = [result[1] * result[2]]
            count = _multiply_adds(kind, (left, right, result))
        nodes.append(Node(match[1], kind, operands, count))
    results = re.findall(r"^    return ([^:]*):", text, re.MULTILINE)[0]
    return [*nodes, *(Node(None, Kind.OUTPUT, [name]) for name in re.findall(r"%\w+", results))]


def read_onnx(path: Path) -> list[Node]:
    """Reads a model in QDQ form, or a dynamically quantized one."""
    import onnx

    graph = onnx.shape_inference.infer_shapes(onnx.load(path), data_prop=True).graph
    shapes = {each.name: list(each.dims) for each in graph.initializer}
    for each in (*graph.input, *graph.value_info, *graph.output):
        sizes = [size.dim_value for size in each.type.tensor_type.shape.dim]
        # Inference loses the size of the batch, which is 1, where a mask is broadcast.
        shapes[each.name] = [size or 1 for size in sizes[:1]] + sizes[1:]
    types = onnx.TensorProto
    nodes = [_input(e.name, e.type.tensor_type.elem_type == types.FLOAT) for e in graph.input]
    bytewide = (types.INT8, types.UINT8)
    nodes += [Node(e.name, Kind.ROUND) for e in graph.initializer if e.data_type in bytewide]
    for op in graph.node:
        kind = _OPERATORS.get(op.op_type, Kind.OTHER)
        count = _multiply_adds(kind, map(shapes.get, (*op.input[:2], op.output[0])))
        nodes.append(Node(op.output[0], kind, list(op.input), count))
    return [*nodes, *(Node(None, Kind.OUTPUT, [each.name]) for each in graph.output)]


def read_openvino(path: Path) -> list[Node]:
    """Reads OpenVINO's IR, in which weights are integers and activations pass FakeQuantize."""
    import openvino

    nodes = []
    for op in openvino.Core().read_model(path).get_ordered_ops():
        name, operator, element = op.get_name(), op.get_type_name(), op.get_output_element_type(0)
        if operator == "Parameter":
            nodes.append(_input(name, element.is_real()))
        elif operator == "Constant" and element.bitwidth == 8:
            nodes.append(Node(name, Kind.ROUND))
        elif operator == "ScaledDotProductAttention":
            nodes += _split_attention(op)
        else:
            kind, inputs = _OPERATORS.get(operator, Kind.OTHER), op.input_values()
            count = _multiply_adds(kind, (list(each.shape) for each in (*inputs, op.output(0))))
            nodes.append(Node(name, kind, [each.node.get_name() for each in inputs], count))
    return nodes


def read_torch(path: Path) -> list[Node]:
    """Reads a program that `convert_pt2e` has made."""
    import torch
    import torchao.quantization.pt2e  # noqa: F401  (defines the quantizing operators)

    nodes = []
    for op in torch.export.load(path).module().graph.nodes:
        operands = op.all_input_nodes
        if op.op == "placeholder":
            nodes.append(_input(op, op.meta["val"].is_floating_point()))
        elif op.op == "output":
            nodes += [Node(None, Kind.OUTPUT, [each]) for each in operands]
        elif packet := getattr(op.target, "overloadpacket", None):
            kind = _ATEN.get(packet.__name__.rstrip("_"), Kind.OTHER)
            count = _multiply_adds(kind, (each.meta["val"].shape for each in (*operands[:2], op)))
            nodes.append(Node(op, kind, operands, count))
        else:
            nodes.append(Node(op, Kind.OTHER, operands))
    return nodes


def _split_attention(op: Any) -> list[Node]:
    """OpenVINO's fused attention keeps the softmax's result in float."""
    name, inputs = op.get_name(), op.input_values()[:3]
    query, key, value = (each.node.get_name() for each in inputs)
    keys = inputs[1].shape[-2]
    return [
        Node((name, 0), Kind.LINEAR, [query, key], math.prod(inputs[0].shape) * keys),
        Node((name, 1), Kind.SOFTMAX, [(name, 0)]),
        Node(name, Kind.LINEAR, [(name, 1), value], math.prod(op.output(0).shape) * keys),
    ]


def _input(name: Any, is_float: bool) -> Node:
    return Node(name, Kind.INPUT if is_float else Kind.INTEGER_INPUT)


def _multiply_adds(kind: Kind, shapes: Iterable[Any]) -> int:
    """Takes the shapes of both factors and of the result. Channels come before rows.

    The shapes are read only if the op is a product, since other ops may have none.
    """
    if kind not in (Kind.CONVOLUTION, Kind.LINEAR):
        return 0
    left, right, result = shapes
    depth = (left[-1] or right[-2]) if kind is Kind.LINEAR else math.prod(right) // result[1]
    count = int(math.prod(result) * depth)
    assert count, f"a product has unknown sizes: {left}, {right}, {result}"
    return count
