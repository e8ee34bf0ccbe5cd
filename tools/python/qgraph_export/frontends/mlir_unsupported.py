"""Names all the ops in the `torch` dialect that torch-mlir cannot lower, by trying each alone."""

from typing import Any

from torch_mlir import ir

from ..isolation import succeeds
from ..lowering import lower_to_linalg

# An op lowers only if it sees these as they are.
_LITERALS = ("torch.constant.", "torch.prim.ListConstruct")


def list_unsupported_ops(function: Any) -> list[str]:
    """Returns their PyTorch names."""
    verdicts: dict[str, bool] = {}
    names = []
    for op in (each.operation for each in function.regions[0].blocks[0]):
        gives_tensors = all("vtensor" in str(each.type) for each in op.results)
        if op.name == "torch.operator":
            names.append(op.attributes["name"].value)
        elif op.name.startswith("torch.aten.") and gives_tensors:
            alone = _alone(op)
            if (text := str(alone)) not in verdicts:
                verdicts[text] = succeeds(lower_to_linalg, alone)
            names += [] if verdicts[text] else [op.name]
    return list(dict.fromkeys(".".join(name.split(".")[1:3]) for name in names))


def _alone(op: Any) -> Any:
    """Returns a module of just this op, with the operands as its arguments."""
    with op.context, ir.Location.unknown():
        module = ir.Module.parse("func.func @main() { return }")
        function = module.body.operations[0]
        block = function.regions[0].blocks[0]
        block.operations[0].erase()

        def copy(each: Any) -> Any:
            operands = [
                copy(value.owner).results[0]
                if isinstance(value, ir.OpResult) and value.owner.name.startswith(_LITERALS)
                else block.add_argument(value.type, ir.Location.unknown())
                for value in each.operands
            ]
            attributes = {name: each.attributes[name] for name in each.attributes}
            types = [result.type for result in each.results]
            return ir.Operation.create(
                each.name, types, operands, attributes, ip=ir.InsertionPoint(block)
            )

        results = list(copy(op).results)
        ir.Operation.create("func.return", [], results, ip=ir.InsertionPoint(block))
        kinds = [[value.type for value in values] for values in (block.arguments, results)]
        function.attributes["function_type"] = ir.TypeAttr.get(ir.FunctionType.get(*kinds))
    return module
