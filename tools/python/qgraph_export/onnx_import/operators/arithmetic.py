"""Elementwise arithmetic, logic and casts."""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from ...linalg.code import require
from ...linalg.control import repeat
from ...linalg.elements import BOOL, FLOAT64, INT64, DType, bit_width, is_float, is_unsigned
from ...linalg.primitives import MATH
from ...linalg.scalars import Scalar
from ...linalg.tensors import Tensor, broadcast_shape, elementwise, full
from ...linalg.views import broadcast_to
from ..registry import element_type, one_of, operator


def _primitive(name: str) -> Callable[[Tensor], Tensor]:
    return lambda x: x.apply(name)


def _variadic(name: str) -> Callable[..., Tensor]:
    return lambda *inputs: functools.reduce(lambda a, b: a.apply(name, b), inputs)


for _name in (*MATH, "round"):
    operator(_name.capitalize(), widens=True)(_primitive(_name))
for _name, _combiner in {"Sum": "add", "Max": "maximum", "Min": "minimum"}.items():
    operator(_name)(_variadic(_combiner))

_PLAIN: dict[str, Callable[..., Any]] = {
    "Abs": lambda x: abs(x),
    "Add": lambda a, b: a + b,
    "And BitwiseAnd": lambda a, b: a & b,
    "Div": lambda a, b: a / b,
    "Equal": lambda a, b: a.equals(b),
    "Greater": lambda a, b: a > b,
    "GreaterOrEqual": lambda a, b: a >= b,
    "Identity": lambda x: x,
    "IsNaN": lambda x: x.is_nan(),
    "Less": lambda a, b: a < b,
    "LessOrEqual": lambda a, b: a <= b,
    "Mul": lambda a, b: a * b,
    "Neg": lambda x: -x,
    "Not BitwiseNot": lambda x: ~x,
    "Or BitwiseOr": lambda a, b: a | b,
    "Reciprocal": lambda x: 1 / x,
    "Sign": lambda x: (x > 0).choose(1, (x < 0).choose(-1, x) if not is_unsigned(x.dtype) else x),
    "Sub": lambda a, b: a - b,
    "Where": lambda condition, a, b: condition.choose(a, b),
    "Xor BitwiseXor": lambda a, b: a ^ b,
}
for _name, _function in _PLAIN.items():
    operator(*_name.split())(_function)

# These attributes concern only floats of 8 bits.
_FLOAT8 = ("saturate", "round_mode")


@dataclass(frozen=True)
class AlsoAs:
    """The origin of integers that are quicker to compute in f32."""

    floats: Tensor


def convert(x: Tensor, dtype: DType) -> Tensor:
    """Changes the element type."""
    is_quicker = isinstance(x.origin, AlsoAs) and is_float(dtype) and dtype != FLOAT64
    source: Tensor = x.origin.floats if is_quicker else x
    return source.to(dtype)


@operator("Cast", ignores=_FLOAT8)
def _cast(x: Tensor, *, to: int) -> Tensor:
    return convert(x, element_type(to))


@operator("CastLike", ignores=_FLOAT8)
def _cast_like(x: Tensor, like: Tensor) -> Tensor:
    return convert(x, like.dtype)


@operator("BitCast")
def _bit_cast(x: Tensor, *, to: int) -> Tensor:
    dtype = element_type(to)
    require(int(dtype.itemsize == x.dtype.itemsize), "two types of one width")
    if BOOL in (dtype, x.dtype):
        return elementwise(lambda element: element.to(dtype), x)
    return elementwise(lambda element: element.cast("bitcast", dtype), x)


@operator("Mean", widens=True)
def _mean(*inputs: Tensor) -> Tensor:
    return _variadic("add")(*inputs) / len(inputs)


@operator("IsInf")
def _is_inf(x: Tensor, *, detect_negative: int, detect_positive: int) -> Tensor:
    below, above = x.equals(float("-inf")), x.equals(float("inf"))
    return (below & bool(detect_negative)) | (above & bool(detect_positive))


@operator("Mod", widens=True)
def _mod(a: Tensor, b: Tensor, *, fmod: int) -> Tensor:
    rest = a.apply("remainder", b)
    if fmod or is_unsigned(a.dtype):
        return rest
    rest = (~rest.equals(0) & ~(rest < 0).equals(b < 0)).choose(rest + b, rest)
    return rest.apply("copysign", b) if is_float(a.dtype) else rest


@operator("BitShift")
def _bit_shift(x: Tensor, amount: Tensor, *, direction: str) -> Tensor:
    shift = one_of("direction", direction, {"LEFT": "shift_left", "RIGHT": "shift_right"})
    last = bit_width(x.dtype) - 1
    fits = (amount >= 0) & (amount <= last)
    beyond = x.apply(shift, last).apply(shift, 1)
    return fits.choose(x.apply(shift, fits.choose(amount, 0)), beyond)


@operator("Pow", widens=True)
def _pow(x: Tensor, exponent: Tensor) -> Any:
    if exponent.count == 1 and exponent.constant is not None and exponent.constant.item() == 2:
        return broadcast_to(x * x, broadcast_shape(x.shape, exponent.shape))
    if is_float(x.dtype):
        return x.apply("power", exponent.to(x.dtype))
    inexact = x.to(FLOAT64).apply("power", exponent.to(FLOAT64)).to(x.dtype)
    if is_float(exponent.dtype) or inexact.constant is not None:
        return inexact

    def square(bit: Any, base: Tensor, total: Tensor) -> list[Tensor]:
        is_set = (bits.apply("shift_right", Scalar.of(bit)) & 1).equals(1)
        return [base * base, is_set.choose(total * base, total)]

    bits = exponent.to(INT64)
    exact = repeat(63, [x, full(inexact.shape, 1, x.dtype)], square)[1]
    return (bits < 0).choose(inexact, exact)
