"""Decomposes arithmetic on integers and with numbers, where torch-mlir mistakes their types."""

import ctypes
import math
from collections.abc import Callable
from functools import partial
from typing import Any

import torch

aten = torch.ops.aten

_LARGEST_UNROLLED_POWER = 64
_BYTES = (torch.int8, torch.uint8)


def integer_decompositions() -> dict[Any, Any]:
    """Returns entries for a table of decompositions."""
    on_tensors = (aten.bitwise_or, aten.bitwise_xor, aten.remainder)
    comparisons = (aten.eq, aten.ne, aten.lt, aten.le, aten.gt, aten.ge)
    on_bytes = (aten.add.Tensor, aten.sub.Tensor, aten.mul.Tensor, aten.rsub.Scalar)
    return {
        **{each.Scalar: partial(_with_tensor_operand, each.Tensor) for each in on_tensors},
        **{each.Scalar: partial(_compare, each.Scalar) for each in comparisons},
        **{each: partial(_in_32_bits, each) for each in on_bytes},
        aten.__lshift__.Tensor: aten.bitwise_left_shift.Tensor,
        aten.__rshift__.Tensor: aten.bitwise_right_shift.Tensor,
        aten.clamp.default: _clamp,
        aten.neg.default: _negate,
        aten.pow.Scalar: lambda base, x: _tensor_power(*as_tensors(base, x)),
        aten.pow.Tensor_Scalar: _power,
        aten.pow.Tensor_Tensor: _tensor_power,
        aten.remainder.Scalar_Tensor: lambda x, y: torch.remainder(*as_tensors(x, y)),
    }


def holds_integers(value: Any) -> bool:
    """Whether a tensor or a number is of an integer or boolean type."""
    if not isinstance(value, torch.Tensor):
        return isinstance(value, int | torch.SymInt)
    return not value.is_floating_point() and not value.is_complex()


def as_tensors(left: Any, right: Any) -> list[Any]:
    """Converts two operands, of which one may be a number, to the type of their result."""
    dtype = torch.result_type(left, right)
    # torch-mlir converts no number to a byte.
    filled = torch.int32 if dtype in _BYTES else dtype

    def as_tensor(operand: Any) -> Any:
        if isinstance(operand, torch.Tensor):
            return operand
        return torch.full((), _wrapped(operand, dtype), dtype=filled)

    return [as_tensor(each).to(dtype) for each in (left, right)]


def _wrapped(number: Any, dtype: Any) -> Any:
    """PyTorch wraps a number around into the range of the tensor beside it."""
    if type(number) is not int or dtype not in (*_BYTES, torch.int16, torch.int32):
        return number
    limits = torch.iinfo(dtype)
    return (number - limits.min) % 2**limits.bits + limits.min


def _compare(operator: Callable[..., Any], values: Any, number: Any) -> Any:
    """Gives the number the tensor's type, without which torch-mlir folds constants wrongly."""
    if values.is_floating_point() and isinstance(number, int | float):
        rounded = ctypes.c_float(number).value if values.dtype == torch.float32 else float(number)
        is_kept = isinstance(number, float) and (rounded == number or math.isnan(number))
        return NotImplemented if is_kept else operator(values, rounded)
    if values.dtype == torch.bool:
        return operator(values.long(), int(number) if isinstance(number, bool) else number)
    wrapped = _wrapped(number, values.dtype)
    wraps = type(number) is int and wrapped != number
    return operator(values, wrapped) if wraps else NotImplemented


def _with_tensor_operand(operator: Callable[..., Any], values: Any, number: Any) -> Any:
    return operator(*as_tensors(values, number))


def _in_32_bits(
    operator: Callable[..., Any], left: Any, right: Any, *rest: Any, **options: Any
) -> Any:
    """torch-mlir converts no number to a byte."""
    if getattr(left, "dtype", None) not in _BYTES or not isinstance(right, int):
        return NotImplemented
    return operator(left.int(), _wrapped(right, left.dtype), *rest, **options).to(left.dtype)


def _clamp(values: Any, low: Any = None, high: Any = None) -> Any:
    if holds_integers(values) and (isinstance(low, float) or isinstance(high, float)):
        return values.float().clamp(low, high)
    return NotImplemented


def _negate(values: Any) -> Any:
    """torch-mlir negates an integer in f32."""
    return torch.zeros_like(values) - values if holds_integers(values) else NotImplemented


def _power(values: Any, exponent: Any) -> Any:
    if not holds_integers(values):
        return NotImplemented
    if not isinstance(exponent, int):
        return values.float() ** exponent
    if not 0 <= exponent <= _LARGEST_UNROLLED_POWER:
        return NotImplemented
    return math.prod([values] * exponent, start=torch.ones_like(values))


def _tensor_power(base: Any, exponent: Any) -> Any:
    """Squares and multiplies. From the exponent 64 on, only powers of -1, 0 and 1 fit a type."""
    if not (holds_integers(base) and holds_integers(exponent)):
        return NotImplemented
    dtype = torch.result_type(base, exponent)
    base, exponent = base.long(), exponent.long()
    is_small = (exponent >= 0) & (exponent < _LARGEST_UNROLLED_POWER)
    result, square = torch.where(is_small | (base.abs() == 1), torch.ones_like(base), 0), base
    for bit in range(_LARGEST_UNROLLED_POWER.bit_length() - 1):
        result = torch.where(exponent & (1 << bit) != 0, result * square, result)
        square = square * square
    return result.to(dtype)
