"""One layer of each kind, in two sizes, as an ONNX model."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from onnx import TensorProto, helper, numpy_helper, shape_inference

from qgraph_export.model import Tensors

OPSET, IR_VERSION = 21, 10
STATIC = ("W8A8", "A16W8")
WEIGHT_ONLY = ("W8A16", "W4A16", "W3A16")
_WEIGHTED = (*STATIC, "A8W4")
_LINEAR = (*_WEIGHTED, "W8A8_DYNAMIC", "W4A8_DYNAMIC", *WEIGHT_ONLY)

Shape = tuple[int, ...]


@dataclass(frozen=True)
class Layer:
    """An operator on random inputs, which may be followed by a random weight or by constants."""

    operator: str
    inputs: Sequence[Shape]
    weight: Shape | None = None
    attributes: Mapping[str, Any] = field(default_factory=dict)
    # None is an operand that is left out.
    constants: Sequence[Sequence[float] | None] = ()

    @property
    def schemes(self) -> Sequence[str]:
        """Those that apply to it."""
        if not self.weight:
            return STATIC
        return _LINEAR if self.operator == "MatMul" else _WEIGHTED

    def sample(self) -> Tensors:
        """Returns the inputs."""
        random = np.random.default_rng(0)
        return {f"x{i}": random.standard_normal(x, np.float32) for i, x in enumerate(self.inputs)}

    def model(self) -> Any:
        """Returns the ModelProto."""
        stored = {f"c{i}" * (x is not None): np.float32(x) for i, x in enumerate(self.constants)}
        if self.weight:
            stored["w"] = np.random.default_rng(1).standard_normal(self.weight, np.float32)
            stored["w"] /= math.sqrt(math.prod(self.weight[1:]))
        sample = self.sample()
        graph = helper.make_graph(
            [helper.make_node(self.operator, [*sample, *stored], ["y"], **self.attributes)],
            "layer",
            [
                helper.make_tensor_value_info(n, TensorProto.FLOAT, x.shape)
                for n, x in sample.items()
            ],
            [helper.make_tensor_value_info("y", TensorProto.FLOAT, None)],
            [numpy_helper.from_array(values, name) for name, values in stored.items() if name],
        )
        opsets = [helper.make_opsetid("", OPSET)]
        model = helper.make_model(graph, opset_imports=opsets, ir_version=IR_VERSION)
        return shape_inference.infer_shapes(model)


def _convolution(image: Shape, outputs: int, window: int, groups: int = 1) -> Layer:
    axes = len(image) - 2
    weight = (outputs, image[1] // groups, *[window] * axes)
    return Layer("Conv", [image], weight, {"pads": [window // 2] * 2 * axes, "group": groups})


def _layers(channels: int, side: int) -> dict[str, Layer]:
    image, pixels = (1, channels, side, side), side * side
    pool = {"kernel_shape": [3, 3], "strides": [2, 2]}
    doubled = (None, (1, 1, 2, 2))
    width = 8 * channels
    return {
        "linear, 1 row": Layer("MatMul", [(1, width)], (width, 4 * width)),
        "linear": Layer("MatMul", [(1, 4 * side, width)], (width, 2 * width)),
        "matmul": Layer("MatMul", [(1, 4, 8 * side, channels), (1, 4, channels, 8 * side)]),
        "conv1d": _convolution((1, channels, pixels), channels, 5),
        "conv2d, 1x1": _convolution(image, 2 * channels, 1),
        "conv2d, 3x3": _convolution(image, channels, 3),
        "conv2d, 3 outputs": _convolution(image, 3, 3),
        "depthwise, 3x3": _convolution(image, channels, 3, channels),
        "depthwise, 7x7": _convolution(image, channels, 7, channels),
        "conv3d": _convolution((1, channels // 4, 8, side, side), channels // 2, 3),
        "conv_transpose2d": Layer(
            "ConvTranspose", [image], (channels, channels // 2, 2, 2), {"strides": [2, 2]}
        ),
        "max_pool2d": Layer("MaxPool", [image], attributes=pool),
        "avg_pool2d": Layer("AveragePool", [image], attributes=pool),
        "global pool": Layer("GlobalAveragePool", [image]),
        "add": Layer("Add", [image, image]),
        "mul": Layer("Mul", [image, (1, channels, 1, 1)]),
        "gelu": Layer("Gelu", [image]),
        "sigmoid": Layer("Sigmoid", [image]),
        "softmax": Layer("Softmax", [(1, pixels, channels)]),
        "concat": Layer("Concat", [image, image], attributes={"axis": 1}),
        "upsample_nearest2d": Layer("Resize", [image], constants=doubled),
        "upsample_bilinear2d": Layer("Resize", [image], None, {"mode": "linear"}, doubled),
        "transpose": Layer("Transpose", [image], attributes={"perm": [0, 2, 3, 1]}),
    }


SIZES = {"small": _layers(channels=24, side=10), "large": _layers(channels=144, side=52)}
