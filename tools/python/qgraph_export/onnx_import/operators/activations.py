"""Activation functions."""

import math
from collections.abc import Callable
from typing import Any

from ...linalg.reductions import reduce
from ...linalg.sizes import product
from ...linalg.tensors import Tensor
from ...linalg.views import reshape
from ..registry import MICROSOFT, Node, fixed_axis, one_of, operator


@operator("Sigmoid", widens=True)
def sigmoid(x: Tensor) -> Tensor:
    """1 / (1 + exp(-x))"""
    return 1 / ((-x).apply("exp") + 1)


@operator("Relu")
def relu(x: Tensor) -> Tensor:
    """max(x, 0)"""
    return x.apply("maximum", 0)


@operator("Clip")
def clip(x: Tensor, min_: Any = None, max_: Any = None) -> Tensor:
    """Either bound may be missing."""
    for primitive, bound in (("maximum", min_), ("minimum", max_)):
        if bound is not None:
            x = x.apply(primitive, reshape(bound, []) if isinstance(bound, Tensor) else bound)
    return x


@operator("LeakyRelu", widens=True)
def leaky_relu(x: Tensor, *, alpha: float = 0.01) -> Tensor:
    """Scales the negative values."""
    return (x < 0).choose(x * alpha, x)


@operator("PRelu")
def _prelu(x: Tensor, slope: Tensor) -> Tensor:
    return (x < 0).choose(x * slope, x)


@operator("Elu", widens=True)
def _elu(x: Tensor, *, alpha: float = 1) -> Tensor:
    return (x < 0).choose(x.apply("expm1") * alpha, x)


@operator("Selu", widens=True)
def _selu(x: Tensor, *, alpha: float = 1.6732632, gamma: float = 1.050701) -> Tensor:
    return _elu(x, alpha=alpha) * gamma


@operator("Celu", widens=True)
def _celu(x: Tensor, *, alpha: float) -> Tensor:
    return (x < 0).choose((x / alpha).apply("expm1") * alpha, x)


@operator("ThresholdedRelu")
def _thresholded_relu(x: Tensor, *, alpha: float = 1) -> Tensor:
    return (x > alpha).choose(x, 0)


@operator("HardSigmoid", widens=True)
def _hard_sigmoid(x: Tensor, *, alpha: float = 0.2, beta: float = 0.5) -> Tensor:
    return (x * alpha + beta).clamp(0, 1)


@operator("HardSwish", widens=True)
def _hard_swish(x: Tensor) -> Tensor:
    return x * _hard_sigmoid(x, alpha=1 / 6)


@operator("Softplus", widens=True)
def _softplus(x: Tensor) -> Tensor:
    return relu(x) + (-abs(x)).apply("exp").apply("log1p")


@operator("Softsign", widens=True)
def _softsign(x: Tensor) -> Tensor:
    return x / (abs(x) + 1)


@operator("Gelu", f"{MICROSOFT}Gelu", widens=True)
def gelu(x: Tensor, *, approximate: str = "none") -> Tensor:
    """x times the normal distribution function."""
    if one_of("approximation", approximate, {"none": False, "tanh": True}):
        step = ((x + x * x * x * 0.044715) * math.sqrt(2 / math.pi)).apply("tanh")
    else:
        step = (x / math.sqrt(2)).apply("erf")
    return x * ((step + 1) * 0.5)


@operator("Softmax", widens=True)
def softmax(x: Tensor, *, axis: int, node: Node | None = None) -> Tensor:
    """exp(x - max) / sum(exp(x - max))"""
    rows, axis = as_rows(x, axis, node)
    powers = (rows - reduce(rows, "maximum", [axis])).apply("exp")
    return reshape(powers / reduce(powers, "add", [axis]), x.shape)


@operator("LogSoftmax", widens=True)
def _log_softmax(x: Tensor, *, axis: int, node: Node) -> Tensor:
    rows, axis = as_rows(x, axis, node)
    shifted = rows - reduce(rows, "maximum", [axis])
    # Adding the largest term, which is 1, would round the small ones away.
    is_largest = shifted.equals(0)
    small = reduce(is_largest.choose(0, shifted.apply("exp")), "add", [axis])
    ties = reduce(is_largest.to(x.dtype), "add", [axis]) - 1
    return reshape(shifted - (small + ties).apply("log1p"), x.shape)


def as_rows(x: Tensor, axis: int, node: Node | None) -> tuple[Tensor, int]:
    """Before operator set 13, a softmax covers every axis from `axis` on."""
    axis = fixed_axis(axis, x.rank)
    if node and node.opset < 13:
        x = reshape(x, [*x.shape[:axis], product(x.shape[axis:])])
    return x, axis


# Those that a recurrent or a fused layer can name, in lower case.
NAMED: dict[str, Callable[..., Tensor]] = {
    "affine": lambda x, *, alpha=1.0, beta=0.0: x * alpha + beta,
    "clip": lambda x, *, alpha, beta: clip(x, alpha, beta),
    "elu": _elu,
    "hardsigmoid": _hard_sigmoid,
    "hardswish": _hard_swish,
    "leakyrelu": leaky_relu,
    "relu": relu,
    "scaledtanh": lambda x, *, alpha=1.0, beta=1.0: (x * beta).apply("tanh") * alpha,
    "selu": _selu,
    "sigmoid": sigmoid,
    "softplus": _softplus,
    "softsign": _softsign,
    "tanh": lambda x: x.apply("tanh"),
    "thresholdedrelu": _thresholded_relu,
}
