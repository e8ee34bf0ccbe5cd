"""A condition on the sizes of a model's inputs, which Python can evaluate and MLIR can assert."""

import ast
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from torch_mlir import ir

from .emit import emit, size_of
from .scalar_functions import emit_function, emit_number, evaluate, plain_name

# Python's operators, where their functions have other names.
_OPERATORS = {
    "Mult": "mul",
    "Div": "truediv",
    "NotEq": "ne",
    "LtE": "le",
    "GtE": "ge",
    "USub": "neg",
}
_SIZE = re.compile(r"size_(\d+)_(\d+)")


def size_name(position: int, axis: int) -> str:
    """Returns the variable that stands for a size of the input at `position`."""
    return f"size_{position}_{axis}"


@dataclass(frozen=True)
class Condition:
    """A Python expression of the variables from `size_name`."""

    text: str

    @property
    def axes(self) -> list[tuple[int, int]]:
        """The inputs' positions and axes that it is about."""
        return sorted({(int(i), int(axis)) for i, axis in _SIZE.findall(self.text)})

    def holds(self, shapes: Sequence[Sequence[int]]) -> bool:
        """Raises `NotImplementedError` for an expression that MLIR could not assert either."""
        sizes = {size_name(i, axis): shapes[i][axis] for i, axis in self.axes}
        try:
            return bool(self.value(sizes))
        except (ZeroDivisionError, ValueError):
            return False

    def value(self, sizes: Mapping[str, int]) -> Any:
        """Evaluates the expression for these values of its variables."""
        return self.fold(sizes, lambda x: x, evaluate)

    def describe(self, names: Sequence[str]) -> str:
        """Writes it with the inputs' names."""
        text = ast.unparse(ast.parse(self.text, mode="eval"))
        text = re.sub(r"\b(math\.|torch\._?sym_)", "", text)
        return _SIZE.sub(lambda size: f"{names[int(size[1])]}.shape[{size[2]}]", text)

    def emit_assertion(self, arguments: Sequence[Any], message: str) -> None:
        """Emits a `cf.assert` at the current insertion point."""
        wide = ir.IntegerType.get_signless(64)
        sizes = {
            size_name(i, axis): emit("arith.index_cast", wide, size_of(arguments[i], axis))
            for i, axis in self.axes
        }
        holds = self.fold(sizes, emit_number, emit_function)
        ir.Operation.create("cf.assert", [], [holds], {"msg": ir.StringAttr.get(message)})

    def fold(
        self, sizes: Mapping[str, Any], constant: Callable[[Any], Any], call: Callable[..., Any]
    ) -> Any:
        """Computes it from the leaves up. `call` gets a function's name and its operands."""

        def visit(node: ast.expr) -> Any:
            if isinstance(node, ast.Constant) and isinstance(node.value, int | float):
                return constant(node.value)
            if isinstance(node, ast.Name) and node.id in sizes:
                return sizes[node.id]
            name, operands = _split(node)
            return call(_OPERATORS.get(name, name.lower()), *map(visit, operands))

        return visit(ast.parse(self.text, mode="eval").body)


def _split(node: ast.expr) -> tuple[str, Sequence[ast.expr]]:
    """Returns the function that a node applies, and its operands."""
    match node:
        case ast.BinOp(left, op, right) | ast.Compare(left, [op], [right]):
            return type(op).__name__, [left, right]
        case ast.UnaryOp(op, operand):
            return type(op).__name__, [operand]
        case ast.BoolOp(op, values):
            return type(op).__name__, values
        case ast.Call(ast.Name(name) | ast.Attribute(_, name), operands):
            return plain_name(name), operands
    raise NotImplementedError(ast.unparse(node))


def assert_at_entry(module: Any, assertions: Sequence[tuple[Condition, str]]) -> None:
    """Makes `@main` check conditions, in order and each with its message, before all else."""
    block = ir.SymbolTable(module.operation)["main"].regions[0].blocks[0]
    with module.context, ir.Location.name("main"), ir.InsertionPoint.at_block_begin(block):
        for condition, message in assertions:
            condition.emit_assertion(list(block.arguments), message)
