"""The scalar operations: how each is spelled, and how it is folded."""

import math
import operator
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from . import sizes


class Primitive(NamedTuple):
    """An operation on arrays of constants, on floats, on integers, and on sizes."""

    fold: Callable[..., Any]
    floats: str | None
    signed: str | None = None
    unsigned: str | None = None
    # Returns None where it has no answer.
    symbolic: Callable[..., sizes.Size | None] | None = None
    gives_bool: bool = False


def _divide(a: Any, b: Any) -> Any:
    return (a - np.fmod(a, b)) // b if a.dtype.kind in "iu" else a / b


def _unless_negative(function: Callable[[Any, Any], sizes.Size]) -> Any:
    def guarded(a: sizes.Size, b: sizes.Size) -> sizes.Size | None:
        is_safe = b != 0 and min(sizes.bounds(a)[0], sizes.bounds(b)[0]) >= 0
        return function(a, b) if is_safe else None

    return guarded


def _arith(fold: Any, spellings: str, symbolic: Any = None) -> Primitive:
    floats, signed, unsigned = (None if op == "-" else f"arith.{op}" for op in spellings.split())
    return Primitive(fold, floats, signed, unsigned, symbolic)


def _comparison(fold: Any, predicates: str, symbolic: Any) -> Primitive:
    floats, signed, unsigned = predicates.split()
    spellings = f"arith.cmpf {floats},", f"arith.cmpi {signed},", f"arith.cmpi {unsigned},"
    return Primitive(fold, *spellings, symbolic, gives_bool=True)


# Those that the math dialect has under the same name.
MATH: dict[str, Callable[..., Any]] = {
    "acos": np.arccos,
    "acosh": np.arccosh,
    "asin": np.arcsin,
    "asinh": np.arcsinh,
    "atan": np.arctan,
    "atanh": np.arctanh,
    "ceil": np.ceil,
    "cos": np.cos,
    "cosh": np.cosh,
    "erf": np.vectorize(math.erf, otypes=[np.float64]),
    "exp": np.exp,
    "expm1": np.expm1,
    "floor": np.floor,
    "log": np.log,
    "log1p": np.log1p,
    "sin": np.sin,
    "sinh": np.sinh,
    "sqrt": np.sqrt,
    "tan": np.tan,
    "tanh": np.tanh,
}

PRIMITIVES = {
    **{name: Primitive(fold, f"math.{name}") for name, fold in MATH.items()},
    "round": Primitive(np.rint, "math.roundeven"),
    "abs": Primitive(np.abs, "math.absf", "math.absi"),
    "power": Primitive(np.power, "math.powf"),
    "copysign": Primitive(np.copysign, "math.copysign"),
    "negate": _arith(np.negative, "negf - -"),
    "add": _arith(np.add, "addf addi addi", operator.add),
    "subtract": _arith(np.subtract, "subf subi subi", operator.sub),
    "multiply": _arith(np.multiply, "mulf muli muli", operator.mul),
    # Integers round towards zero.
    "divide": _arith(_divide, "divf divsi divui", _unless_negative(operator.floordiv)),
    "remainder": _arith(np.fmod, "remf remsi remui", _unless_negative(operator.mod)),
    "maximum": _arith(np.maximum, "maximumf maxsi maxui", sizes.maximum),
    "minimum": _arith(np.minimum, "minimumf minsi minui", sizes.minimum),
    "and": _arith(np.bitwise_and, "- andi andi"),
    "or": _arith(np.bitwise_or, "- ori ori"),
    "xor": _arith(np.bitwise_xor, "- xori xori"),
    "shift_left": _arith(np.left_shift, "- shli shli"),
    "shift_right": _arith(np.right_shift, "- shrsi shrui"),
    "equal": _comparison(np.equal, "oeq eq eq", sizes.equal),
    "differ": _comparison(np.not_equal, "une ne ne", lambda a, b: 1 - sizes.equal(a, b)),
    "less": _comparison(np.less, "olt slt ult", sizes.less),
    "at_most": _comparison(np.less_equal, "ole sle ule", sizes.at_most),
    "select": _arith(np.where, "select select select", sizes.select),
}
