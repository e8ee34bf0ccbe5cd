"""Decomposes the elementwise operators that torch-mlir lacks, for some types or for all."""

import math
from typing import Any

import torch

from .integers import as_tensors, holds_integers

aten = torch.ops.aten

# From here on 1 - erf loses digits, and the continued fraction converges fast.
_ERFC_TAIL = 1.5


def elementwise_decompositions() -> dict[Any, Any]:
    """Returns entries for a table of decompositions."""
    return {
        aten.abs.default: _magnitude,
        aten.copysign.Scalar: lambda x, sign: _copy_sign(x, torch.full((), sign)),
        aten.copysign.Tensor: _copy_sign,
        aten.div.Scalar_mode: _divide,
        aten.div.Tensor_mode: _divide,
        aten.erfc.default: _erfc,
        aten.floor_divide.default: lambda x, y: torch.div(x, y, rounding_mode="floor"),
        aten.fmod.Scalar: _truncated_remainder,
        aten.fmod.Tensor: _truncated_remainder,
        aten.hypot.default: _hypot,
        aten.isfinite.default: lambda x: x - x == 0 if x.is_floating_point() else x == x,
        aten.signbit.default: _sign_bit,
    }


def _magnitude(values: Any) -> Any:
    if not values.is_complex():
        return NotImplemented
    return torch.hypot(*torch.view_as_real(values).unbind(-1))


def _divide(values: Any, divisor: Any, *, rounding_mode: str | None) -> Any:
    """torch-mlir takes the floor of a rounded quotient, and divides by a number in floats."""
    if rounding_mode is None:
        return values / divisor
    if rounding_mode == "floor":
        return _floor_divide(*as_tensors(values, divisor))
    if isinstance(values, torch.Tensor) and isinstance(divisor, torch.Tensor):
        return NotImplemented
    return torch.div(*as_tensors(values, divisor), rounding_mode="trunc")


def _floor_divide(values: Any, divisor: Any) -> Any:
    """As in Python, 1 // 0.1 is 9: the quotient is that which goes with the exact remainder."""
    rest = torch.fmod(values, divisor)
    is_high = (rest != 0) & ((rest < 0) ^ (divisor < 0))
    if holds_integers(values):
        return torch.div(values, divisor, rounding_mode="trunc") - is_high.to(values.dtype)
    quotient = ((values - rest) / divisor).round() - is_high.to(values.dtype)
    return torch.where(divisor == 0, values / divisor, quotient)


def _truncated_remainder(values: Any, divisor: Any) -> Any:
    """torch-mlir takes x - trunc(x / y) * y, which is not exact in floats."""
    if holds_integers(values) and holds_integers(divisor):
        if isinstance(divisor, torch.Tensor):
            return NotImplemented
        return torch.fmod(*as_tensors(values, divisor))
    values, divisor = as_tensors(values, divisor)
    rest = torch.remainder(values.abs(), divisor.abs())
    return torch.where(values < 0, -rest, rest)


def _erfc(values: Any) -> Any:
    """In the tail, sqrt(pi) exp(x^2) erfc(x) = 1 / (x + (1/2) / (x + (2/2) / (x + ...)))."""
    x = values.to(torch.promote_types(values.dtype, torch.float32))
    fraction = x
    for term in range(96 if x.dtype == torch.float64 else 20, 0, -1):
        fraction = x + torch.full((), term / 2, dtype=x.dtype) / fraction
    tail = torch.exp(-x * x) / (fraction * math.sqrt(math.pi))
    result = torch.where(x < _ERFC_TAIL, 1 - torch.erf(x), tail)
    return result if holds_integers(values) else result.to(values.dtype)


def _sign_bit(values: Any) -> Any:
    """1 / -0 is negative. A NaN counts as positive."""
    if holds_integers(values):
        return values < 0
    return (values < 0) | (torch.ones_like(values) / values < 0)


def _copy_sign(values: Any, sign: Any) -> Any:
    dtype = None if sign.is_floating_point() else torch.float32
    sizes = values.abs() * torch.ones_like(sign, dtype=dtype)
    return torch.where(_sign_bit(sign), -sizes, sizes)


def _hypot(left: Any, right: Any) -> Any:
    """The squares of f32 numbers do not overflow in f64."""
    x, y = left.double(), right.double()
    return torch.sqrt(x * x + y * y).to(torch.result_type(left, right))
