"""Gives a lowered function the names and the unsigned types of its source."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

from torch_mlir import ir

from .emit import emit


@dataclass(frozen=True)
class Signature:
    """The names of arguments and results, and the positions of the unsigned ones."""

    arguments: Sequence[str]
    results: Sequence[str | None]
    unsigned_arguments: Collection[int] = ()
    unsigned_results: Collection[int] = ()

    def apply(self, module: Any) -> None:
        """Makes the first public function `@main`, with this signature."""
        entry = public_functions(module)[0]
        with module.context, ir.Location.name("main"):
            entry.attributes["sym_name"] = ir.StringAttr.get("main")
            self._name(entry)
            self._sign(entry)
        for name in [name for name in entry.attributes if name.startswith("torch.")]:
            del entry.attributes[name]

    def _name(self, entry: Any) -> None:
        def attributes(names: Sequence[str | None]) -> Any:
            return ir.ArrayAttr.get(
                [ir.DictAttr.get({"qgraph.name": ir.StringAttr.get(n)} if n else {}) for n in names]
            )

        entry.attributes["arg_attrs"] = attributes(self.arguments)
        arguments = entry.regions[0].blocks[0].arguments
        for argument, name in zip(arguments, self.arguments, strict=True):
            argument.set_location(ir.Location.name(name))
        if any(self.results):
            entry.attributes["res_attrs"] = attributes(self.results)

    def _sign(self, entry: Any) -> None:
        """Arithmetic takes signless integers, so an unsigned tensor is cast at the border."""
        block = entry.regions[0].blocks[0]
        end = block.operations[len(block.operations) - 1]
        for argument in (block.arguments[position] for position in self.unsigned_arguments):
            signless = argument.type
            if signless.element_type.is_unsigned:
                continue
            argument.set_type(_unsigned(signless))
            with ir.InsertionPoint.at_block_begin(block):
                cast = emit("tensor.bitcast", signless, argument)
            argument.replace_all_uses_except(cast, cast.owner.operation)
        for position in self.unsigned_results:
            result = end.operands[position]
            if not result.type.element_type.is_unsigned:
                with ir.InsertionPoint(end):
                    end.operands[position] = emit("tensor.bitcast", _unsigned(result.type), result)
        types = [[each.type for each in values] for values in (block.arguments, end.operands)]
        entry.attributes["function_type"] = ir.TypeAttr.get(ir.FunctionType.get(*types))


def public_functions(module: Any) -> list[Any]:
    """Lists the functions that a caller sees."""
    functions = [op for op in module.body if op.operation.name == "func.func"]
    return [
        op
        for op in functions
        if "sym_visibility" not in op.attributes
        or op.attributes["sym_visibility"].value == "public"
    ]


def _unsigned(tensor_type: Any) -> Any:
    element = ir.IntegerType.get_unsigned(tensor_type.element_type.width)
    return ir.RankedTensorType.get(tensor_type.shape, element)
