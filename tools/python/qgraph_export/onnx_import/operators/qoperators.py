"""The QOperator format: each operator is its float one, between a dequantize and a quantize."""

from dataclasses import dataclass
from typing import Any

from ...linalg.code import require
from ...linalg.elements import FLOAT32, INT32
from ...linalg.tensors import Tensor
from ...linalg.views import move_axis, reshape
from ..registry import MICROSOFT, Node, operator, widened
from ..windows import Window
from .activations import leaky_relu, sigmoid, softmax
from .convolutions import convolve
from .integer_products import matmul_integer_to_float
from .movement import concat
from .pools import average_pool, global_average_pool
from .products import gemm, matmul
from .quantization import Grid, dequantize, quantize
from .reductions import reduce_mean

Zero = Tensor | None


@dataclass(frozen=True)
class _Operand:
    """The three inputs that make up a quantized tensor."""

    codes: Tensor
    scale: Tensor
    zero: Zero

    def real(self, axis: int = 1) -> Tensor:
        """Dequantizes. If there are several scales, they run along `axis`."""
        return dequantize(self.codes, Grid(self.scale, self.zero, axis))

    def channels_first(self) -> "_Operand":
        """Moves the last axis behind the batch."""
        return _Operand(move_axis(self.codes, -1, 1), self.scale, self.zero)


def _codes(y: Tensor, scale: Tensor, zero: Zero, like: Tensor) -> Tensor:
    return quantize(y, Grid(scale, zero), (like if zero is None else zero).dtype)


def _bias(codes: Tensor | None, input_scale: Tensor, weight_scale: Tensor) -> Tensor | None:
    if codes is None:
        return None
    require(int(codes.dtype == INT32), "a bias of int32")
    scale = reshape(widened(input_scale), []) * widened(weight_scale)
    if scale.count != 1 and codes.shape[-1:] != scale.shape:
        return dequantize(codes, Grid(Tensor.of(1, FLOAT32))) * scale
    return dequantize(codes, Grid(scale, axis=-1))


@operator("QLinearConv", f"{MICROSOFT}QLinearConv")
def _convolve(
    x: _Operand,
    weight: _Operand,
    y_scale: Tensor,
    y_zero: Zero,
    bias: Tensor | None = None,
    *,
    window: Window,
    group: int = 1,
    channels_last: int = 0,
) -> Tensor:
    values = (x.channels_first() if channels_last else x).real()
    operands = values, weight.real(0), _bias(bias, x.scale, weight.scale)
    codes = _codes(convolve(*operands, window=window, group=group), y_scale, y_zero, x.codes)
    return move_axis(codes, 1, -1) if channels_last else codes


@operator("QLinearMatMul")
def _matmul(a: _Operand, b: _Operand, y_scale: Tensor, y_zero: Zero) -> Tensor:
    left, right = Grid(a.scale, a.zero), Grid(b.scale, b.zero, -1)
    has_column_scales = b.codes.constant is not None and b.codes.rank == 2 and b.scale.rank < 2
    is_plain = right.is_uniform or has_column_scales
    if left.is_constant and right.is_constant and left.is_uniform and is_plain:
        y = matmul(a.real(), b.real(-1))
    else:
        y = matmul_integer_to_float(a.codes, b.codes, widened(a.scale), b.scale, a.zero, b.zero)
    return _codes(y, y_scale, y_zero, a.codes)


@operator(f"{MICROSOFT}QGemm")
def _gemm(
    a: _Operand,
    b: _Operand,
    c: Tensor | None = None,
    y_scale: Tensor | None = None,
    y_zero: Zero = None,
    *,
    alpha: float = 1,
    trans_a: int = 0,
    trans_b: int = 0,
) -> Tensor:
    operands = a.real(), b.real(0 if trans_b else 1)
    y = gemm(*operands, _bias(c, a.scale, b.scale), trans_a=trans_a, trans_b=trans_b)
    y = y if alpha == 1 else y * alpha
    return y if y_scale is None else _codes(y, y_scale, y_zero, a.codes)


def _register_binary(name: str, primitive: str) -> None:
    @operator(f"{MICROSOFT}QLinear{name}")
    def convert(a: _Operand, b: _Operand, y_scale: Tensor, y_zero: Zero = None) -> Tensor:
        y = a.real().apply(primitive, b.real())
        return _codes(y, y_scale, y_zero, a.codes)


_register_binary("Add", "add")
_register_binary("Mul", "multiply")


def _register_unary(name: str, function: Any) -> None:
    @operator(f"{MICROSOFT}QLinear{name}", attributes_of=function)
    def convert(
        x: _Operand,
        y_scale: Tensor,
        y_zero: Zero = None,
        *,
        channels_last: int = 0,
        **attributes: Any,
    ) -> Tensor:
        values = (x.channels_first() if channels_last else x).real()
        codes = _codes(function(values, **attributes), y_scale, y_zero, x.codes)
        return move_axis(codes, 1, -1) if channels_last else codes


def _softmax(x: Tensor, opset: int, axis: int = -1) -> Tensor:
    """The operator set, which decides what `axis` means, is an attribute here."""
    return softmax(x, axis=axis, node=Node("", opset, []))


_register_unary("AveragePool", average_pool)
_register_unary("GlobalAveragePool", global_average_pool)
_register_unary("LeakyRelu", leaky_relu)
_register_unary("ReduceMean", reduce_mean)
_register_unary("Sigmoid", sigmoid)
_register_unary("Softmax", _softmax)


@operator(f"{MICROSOFT}QLinearConcat")
def _concat(y_scale: Tensor, y_zero: Tensor, *inputs: Any, axis: int) -> Tensor:
    parts = map(_Operand, inputs[::3], inputs[1::3], inputs[2::3])
    return _codes(concat(*(each.real() for each in parts), axis=axis), y_scale, y_zero, y_zero)


@operator(f"{MICROSOFT}QLinearWhere")
def _where(condition: Tensor, a: _Operand, b: _Operand, y_scale: Tensor, y_zero: Zero) -> Tensor:
    y = condition.choose(a.real(), b.real())
    return _codes(y, y_scale, y_zero, a.codes)
