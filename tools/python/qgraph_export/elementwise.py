"""Decomposes the elementwise operators that torch-mlir lacks, for some types or for all."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch

aten = torch.ops.aten

_LARGEST_UNROLLED_POWER = 64


def elementwise_decompositions() -> dict[Any, Any]:
    """Returns entries for a table of decompositions."""
    on_tensors = {
        aten.fmod.Scalar: aten.fmod.Tensor,
        aten.bitwise_or.Scalar: aten.bitwise_or.Tensor,
        aten.bitwise_xor.Scalar: aten.bitwise_xor.Tensor,
    }
    return {
        **{old: partial(_with_tensor_operand, new) for old, new in on_tensors.items()},
        aten.clamp.default: _clamp,
        aten.copysign.Scalar: lambda x, sign: _copy_sign(x, torch.full((), sign)),
        aten.copysign.Tensor: _copy_sign,
        aten.div.Tensor_mode: _divide,
        aten.hypot.default: _hypot,
        aten.isfinite.default: lambda x: x - x == 0 if x.is_floating_point() else x == x,
        aten.mul.Tensor: partial(_in_32_bits, aten.mul.Tensor),
        aten.neg.default: _negate,
        aten.pow.Tensor_Scalar: _power,
        aten.signbit.default: _sign_bit,
    }


def _holds_integers(value: Any) -> bool:
    if not isinstance(value, torch.Tensor):
        return isinstance(value, int | torch.SymInt)
    return not value.is_floating_point() and not value.is_complex()


def _with_tensor_operand(operator: Callable[..., Any], values: Any, number: Any) -> Any:
    if not _holds_integers(values):
        return NotImplemented
    dtype = torch.result_type(values, number)
    return operator(values.to(dtype), torch.full((), number, dtype=dtype))


def _in_32_bits(operator: Callable[..., Any], left: Any, right: Any, **options: Any) -> Any:
    """torch-mlir converts no number to a byte."""
    if getattr(left, "dtype", None) != torch.int8 or not isinstance(right, int):
        return NotImplemented
    result = operator(left.int(), right, **options)
    return result if result.is_floating_point() else result.to(torch.int8)


def _divide(values: Any, divisor: Any, *, rounding_mode: str | None) -> Any:
    if isinstance(divisor, torch.SymInt | torch.SymFloat):
        divisor = torch.full((), divisor, dtype=torch.result_type(values, divisor))
        return torch.div(values, divisor, rounding_mode=rounding_mode)
    return _in_32_bits(aten.div.Tensor_mode, values, divisor, rounding_mode=rounding_mode)


def _clamp(values: Any, low: Any = None, high: Any = None) -> Any:
    if _holds_integers(values) and (isinstance(low, float) or isinstance(high, float)):
        return values.float().clamp(low, high)
    return NotImplemented


def _negate(values: Any) -> Any:
    """torch-mlir negates an integer in f32."""
    return torch.zeros_like(values) - values if _holds_integers(values) else NotImplemented


def _power(values: Any, exponent: Any) -> Any:
    if not _holds_integers(values):
        return NotImplemented
    if not isinstance(exponent, int):
        return values.float() ** exponent
    if not 0 <= exponent <= _LARGEST_UNROLLED_POWER:
        return NotImplemented
    result = torch.ones_like(values)
    for _ in range(exponent):
        result = result * values
    return result


def _sign_bit(values: Any) -> Any:
    """1 / -0 is negative. A NaN counts as positive."""
    if _holds_integers(values):
        return values < 0
    return (values < 0) | (torch.ones_like(values) / values < 0)


def _copy_sign(values: Any, sign: Any) -> Any:
    sizes = values.abs() * torch.ones_like(
        sign, dtype=None if sign.is_floating_point() else torch.float32
    )
    return torch.where(_sign_bit(sign), -sizes, sizes)


def _hypot(left: Any, right: Any) -> Any:
    """The squares of f32 numbers do not overflow in f64."""
    x, y = left.double(), right.double()
    return torch.sqrt(x * x + y * y).to(torch.result_type(left, right))
