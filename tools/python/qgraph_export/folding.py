"""Keeps torch-mlir from folding the operators that it folds wrongly.

On integer constants whose elements are all alike, its quotients and remainders ignore signs, its
comparisons with a float crash, and its sums and products go through f64.
"""

import re
from typing import Any

from torch_mlir import ir

from .emit import builtin_type, emit

_ARITHMETIC = re.compile(
    r"torch\.aten\.(eq|ne|lt|le|gt|ge|remainder|fmod|div|add|sub|rsub|mul)\.(Tensor|Scalar)(_mode)?"
)
_INTEGERS = re.compile(r"!torch\.vtensor<.*,si\d+>")


def hide_constants(function: Any) -> None:
    """Passes their integer operands through two casts, which the last lowering removes."""
    for op in [each.operation for each in function.regions[0].blocks[0]]:
        if _ARITHMETIC.fullmatch(op.name):
            with ir.InsertionPoint(op), op.location:
                for index, operand in enumerate(op.operands):
                    if _INTEGERS.fullmatch(str(operand.type)):
                        plain = emit("torch_c.to_builtin_tensor", builtin_type(operand), operand)
                        hidden = emit("torch_c.from_builtin_tensor", operand.type, plain)
                        op.operands[index] = hidden
