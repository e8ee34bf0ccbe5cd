"""The functions that a trace applies to sizes, in Python and in MLIR."""

import math
import operator
from collections.abc import Callable
from typing import Any, NamedTuple

from torch_mlir import ir

from .emit import emit


class _Function(NamedTuple):
    """With the ops of `arith` or `math` for integers and for floats, where there are any."""

    evaluate: Callable[..., Any]
    on_integers: str | None
    on_floats: str | None
    gives_integer: bool = False


def _comparison(evaluate: Callable[..., Any], integers: int, floats: int) -> _Function:
    return _Function(evaluate, f"arith.cmpi {integers}", f"arith.cmpf {floats}")


# By their names in `operator` and `math`. "" changes nothing.
_FUNCTIONS = {
    "add": _Function(operator.add, "arith.addi", "arith.addf"),
    "sub": _Function(operator.sub, "arith.subi", "arith.subf"),
    "mul": _Function(operator.mul, "arith.muli", "arith.mulf"),
    "truediv": _Function(operator.truediv, None, "arith.divf"),
    "floordiv": _Function(operator.floordiv, "arith.floordivsi", None),
    "pow": _Function(operator.pow, "math.ipowi", "math.powf"),
    "and": _Function(operator.and_, "arith.andi", None),
    "or": _Function(operator.or_, "arith.ori", None),
    "eq": _comparison(operator.eq, 0, 1),
    "ne": _comparison(operator.ne, 1, 6),
    "lt": _comparison(operator.lt, 2, 4),
    "le": _comparison(operator.le, 3, 5),
    "gt": _comparison(operator.gt, 4, 2),
    "ge": _comparison(operator.ge, 5, 3),
    "max": _Function(max, "arith.maxsi", "arith.maximumf"),
    "min": _Function(min, "arith.minsi", "arith.minimumf"),
    "abs": _Function(abs, "math.absi", "math.absf"),
    "sqrt": _Function(math.sqrt, None, "math.sqrt"),
    "log2": _Function(math.log2, None, "math.log2"),
    "float": _Function(float, None, ""),
    "int": _Function(int, "", "", gives_integer=True),
    "trunc": _Function(math.trunc, "", "", gives_integer=True),
    "floor": _Function(math.floor, "", "math.floor", gives_integer=True),
    "ceil": _Function(math.ceil, "", "math.ceil", gives_integer=True),
    "round": _Function(round, "", "math.roundeven", gives_integer=True),
}


def plain_name(name: str) -> str:
    """Returns the name of the function that `torch.sym_max` or `operator.and_` stands for."""
    return name.strip("_").removeprefix("sym_")


def is_scalar_function(name: str) -> bool:
    """Whether the functions below know this name."""
    return name in _FUNCTIONS or name in ("mod", "neg", "not")


def evaluate(name: str, *operands: Any) -> Any:
    """Applies a function to numbers."""
    return _apply(name, operands, lambda x: x, lambda each, *xs: each.evaluate(*xs))


def emit_function(name: str, *operands: Any) -> Any:
    """Applies a function to values of type i1, i64 or f64."""
    return _apply(name, operands, emit_number, _emit_call)


def _apply(
    name: str, operands: tuple[Any, ...], number: Callable[[Any], Any], call: Callable[..., Any]
) -> Any:
    def apply(inner: str, *values: Any) -> Any:
        return _apply(inner, values, number, call)

    if name == "mod":
        left, right = operands
        return apply("sub", left, apply("mul", apply("floordiv", left, right), right))
    if name == "neg":
        return apply("sub", number(0), *operands)
    if name == "not":
        return apply("eq", number(False), *operands)
    if name not in _FUNCTIONS:
        raise NotImplementedError(name)
    if len(operands) > 2:
        return apply(name, operands[0], apply(name, *operands[1:]))
    return call(_FUNCTIONS[name], *operands)


def emit_number(value: float) -> Any:
    """Creates a constant of type i1, i64 or f64."""
    if isinstance(value, float):
        number = ir.FloatAttr.get(ir.F64Type.get(), value)
    else:
        bits = 1 if isinstance(value, bool) else 64
        number = ir.IntegerAttr.get(ir.IntegerType.get_signless(bits), int(value))
    return emit("arith.constant", number.type, value=number)


def _emit_call(function: _Function, *operands: Any) -> Any:
    real, wide = ir.F64Type.get(), ir.IntegerType.get_signless(64)
    spelling = function.on_integers
    if spelling is None or any(each.type == real for each in operands):
        spelling = function.on_floats
        operands = tuple(e if e.type == real else emit("arith.sitofp", real, e) for e in operands)
    if spelling is None:
        return emit("math.floor", real, emit("arith.divf", real, *operands))
    name, _, predicate = spelling.partition(" ")
    if predicate:
        kind = ir.IntegerAttr.get(wide, int(predicate))
        return emit(name, ir.IntegerType.get_signless(1), *operands, predicate=kind)
    result = emit(name, operands[0].type, *operands) if name else operands[0]
    if function.gives_integer and result.type == real:
        return emit("arith.fptosi", wide, result)
    return result
