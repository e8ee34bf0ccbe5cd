"""The QOperator format: each operator is its float one, between a dequantize and a quantize."""

from typing import Any

from ...linalg.code import require
from ...linalg.elements import FLOAT32, INT32
from ...linalg.tensors import Tensor
from ...linalg.views import move_axis, reshape
from ..registry import MICROSOFT, OPERATORS, Node, operator, widened
from ..windows import Window
from . import reductions  # noqa: F401  (registers ReduceMean)
from .activations import leaky_relu, sigmoid, softmax
from .convolutions import convolve
from .integer_products import matmul_integer_to_float
from .movement import concat
from .pools import average_pool, global_average_pool
from .products import gemm, matmul
from .quantization import Grid, dequantize, quantize

Zero = Tensor | None


def _real(codes: Tensor, scale: Tensor, zero: Zero, axis: int = 1) -> Tensor:
    return dequantize(codes, Grid(scale, zero, axis))


def _codes(y: Tensor, scale: Tensor, zero: Zero, like: Tensor) -> Tensor:
    return quantize(y, Grid(scale, zero), (like if zero is None else zero).dtype)


def _bias(codes: Tensor | None, input_scale: Tensor, weight_scale: Tensor) -> Tensor | None:
    if codes is None:
        return None
    require(int(codes.dtype == INT32), "a bias of int32")
    scale = reshape(widened(input_scale), []) * widened(weight_scale)
    if scale.count != 1 and codes.shape[-1:] != scale.shape:
        return dequantize(codes, Grid(Tensor.of(1, FLOAT32))) * scale
    return _real(codes, scale, None, -1)


@operator("QLinearConv", f"{MICROSOFT}QLinearConv")
def _convolve(
    x: Tensor,
    x_scale: Tensor,
    x_zero: Zero,
    weight: Tensor,
    weight_scale: Tensor,
    weight_zero: Zero,
    y_scale: Tensor,
    y_zero: Zero,
    bias: Tensor | None = None,
    *,
    window: Window,
    group: int = 1,
    channels_last: int = 0,
) -> Tensor:
    y = convolve(
        _real(move_axis(x, -1, 1) if channels_last else x, x_scale, x_zero),
        _real(weight, weight_scale, weight_zero, 0),
        _bias(bias, x_scale, weight_scale),
        window=window,
        group=group,
    )
    codes = _codes(y, y_scale, y_zero, x)
    return move_axis(codes, 1, -1) if channels_last else codes


@operator("QLinearMatMul")
def _matmul(
    a: Tensor,
    a_scale: Tensor,
    a_zero: Zero,
    b: Tensor,
    b_scale: Tensor,
    b_zero: Zero,
    y_scale: Tensor,
    y_zero: Zero,
) -> Tensor:
    left, right = Grid(a_scale, a_zero), Grid(b_scale, b_zero, -1)
    is_plain = right.is_uniform or (b.constant is not None and b.rank == 2 and b_scale.rank < 2)
    if left.is_constant and right.is_constant and left.is_uniform and is_plain:
        y = matmul(dequantize(a, left), dequantize(b, right))
    else:
        y = matmul_integer_to_float(a, b, widened(a_scale), b_scale, a_zero, b_zero)
    return _codes(y, y_scale, y_zero, a)


@operator(f"{MICROSOFT}QGemm")
def _gemm(
    a: Tensor,
    a_scale: Tensor,
    a_zero: Zero,
    b: Tensor,
    b_scale: Tensor,
    b_zero: Zero,
    c: Tensor | None = None,
    y_scale: Tensor | None = None,
    y_zero: Zero = None,
    *,
    alpha: float = 1,
    trans_a: int = 0,
    trans_b: int = 0,
) -> Tensor:
    operands = _real(a, a_scale, a_zero), _real(b, b_scale, b_zero, 0 if trans_b else 1)
    y = gemm(*operands, _bias(c, a_scale, b_scale), trans_a=trans_a, trans_b=trans_b)
    y = y if alpha == 1 else y * alpha
    return y if y_scale is None else _codes(y, y_scale, y_zero, a)


def _register_binary(name: str, primitive: str) -> None:
    @operator(f"{MICROSOFT}QLinear{name}")
    def convert(
        a: Tensor,
        a_scale: Tensor,
        a_zero: Zero,
        b: Tensor,
        b_scale: Tensor,
        b_zero: Zero,
        y_scale: Tensor,
        y_zero: Zero = None,
    ) -> Tensor:
        y = _real(a, a_scale, a_zero).apply(primitive, _real(b, b_scale, b_zero))
        return _codes(y, y_scale, y_zero, a)


_register_binary("Add", "add")
_register_binary("Mul", "multiply")


def _register_unary(name: str, function: Any) -> None:
    @operator(f"{MICROSOFT}QLinear{name}", attributes_of=function)
    def convert(
        x: Tensor,
        x_scale: Tensor,
        x_zero: Zero,
        y_scale: Tensor,
        y_zero: Zero = None,
        *,
        channels_last: int = 0,
        **attributes: Any,
    ) -> Tensor:
        values = _real(move_axis(x, -1, 1) if channels_last else x, x_scale, x_zero)
        codes = _codes(function(values, **attributes), y_scale, y_zero, x)
        return move_axis(codes, 1, -1) if channels_last else codes


def _softmax(x: Tensor, opset: int, axis: int = -1) -> Tensor:
    """The operator set, which decides what `axis` means, is an attribute here."""
    return softmax(x, axis=axis, node=Node("", opset, []))


_register_unary("AveragePool", average_pool)
_register_unary("GlobalAveragePool", global_average_pool)
_register_unary("LeakyRelu", leaky_relu)
_register_unary("ReduceMean", OPERATORS["ReduceMean"].convert)
_register_unary("Sigmoid", sigmoid)
_register_unary("Softmax", _softmax)


@operator(f"{MICROSOFT}QLinearConcat")
def _concat(y_scale: Tensor, y_zero: Tensor, *inputs: Any, axis: int) -> Tensor:
    parts = map(_real, inputs[::3], inputs[1::3], inputs[2::3])
    return _codes(concat(*parts, axis=axis), y_scale, y_zero, y_zero)


@operator(f"{MICROSOFT}QLinearWhere")
def _where(
    condition: Tensor,
    a: Tensor,
    a_scale: Tensor,
    a_zero: Zero,
    b: Tensor,
    b_scale: Tensor,
    b_zero: Zero,
    y_scale: Tensor,
    y_zero: Zero,
) -> Tensor:
    y = condition.choose(_real(a, a_scale, a_zero), _real(b, b_scale, b_zero))
    return _codes(y, y_scale, y_zero, a)
