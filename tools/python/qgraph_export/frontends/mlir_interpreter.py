"""Runs a function in the `torch` dialect in PyTorch, to check its lowering."""

from collections.abc import Sequence
from typing import Any

import torch
import torch.ao.quantization.fx._decomposed  # Defines the operators of PT2E's converted models.
from torch_mlir.extras.fx_importer import TORCH_DTYPE_TO_INT

from ..lowering import all_operations
from ..model import FLOAT_PRECISION, QUANTIZED_PRECISION
from ..torch_model import to_torch
from .mlir_values import read_constant

_WITHOUT_EFFECT = ("torch.bind_symbolic_shape", "torch.symbolic_int", "torch.runtime.assert")
_UNCHANGED = ("torch.tensor_static_info_cast", "torch.derefine", "torch.prim.unchecked_cast")
# The dialect has numbers for these types of arguments. Strides change no value.
_ENUMERATIONS: dict[str, dict[int, Any]] = {
    "ScalarType": {number: dtype for dtype, number in TORCH_DTYPE_TO_INT.items()},
    "Layout": {0: torch.strided},
    "MemoryFormat": dict.fromkeys(range(4), torch.contiguous_format),
}
_ROUNDINGS = {"bf16>": 2**-8, "quantize": QUANTIZED_PRECISION, "f16>": 2**-11}


def interpret(module: Any, function: Any, arguments: Sequence[Any]) -> list[Any]:
    """Returns the function's results. It must have no control flow."""
    block = function.regions[0].blocks[0]
    values = dict(zip(block.arguments, arguments, strict=True))
    *body, end = (each.operation for each in block)
    for op in body:
        if op.name not in _WITHOUT_EFFECT:
            result = _evaluate(op, [values[each] for each in op.operands], module)
            results = [result] if len(op.results) == 1 and "Unpack" not in op.name else result
            values.update(zip(op.results, results or (), strict=True))
    return [values[each] for each in end.operands]


def find_precision(module: Any) -> float:
    """Returns the relative error that one of the module's ops may have."""
    words = {f"{op.name} {each.type}" for op in all_operations(module) for each in op.results}
    found = [size for word, size in _ROUNDINGS.items() if any(word in each for each in words)]
    return max([FLOAT_PRECISION, *found])


def find_random_operator(module: Any) -> str | None:
    """Returns the name of an operator that always draws random numbers."""
    kinds = ("rand", "bernoulli", "normal", "uniform", "multinomial", "exponential")
    names = (op.name.removeprefix("torch.") for op in all_operations(module))
    return next((name for name in names if name.removeprefix("aten.").startswith(kinds)), None)


def _evaluate(op: Any, operands: list[Any], module: Any) -> Any:
    if op.name.startswith("torch.constant."):
        return op.attributes["value"].value if "value" in op.attributes else None
    if op.name == "torch.vtensor.literal":
        return to_torch(read_constant(op.attributes["value"], module))
    if op.name in ("torch.prim.ListConstruct", "torch.prim.TupleConstruct"):
        return operands
    if op.name in ("torch.prim.ListUnpack", *_UNCHANGED):
        return operands[0]
    _, namespace, name, overload = [*op.name.split("."), "default", "default"][:4]
    if op.regions or not hasattr(getattr(torch.ops, namespace), name):
        raise NotImplementedError(f"'{op.name}' is no operator of PyTorch")
    operator = getattr(getattr(getattr(torch.ops, namespace), name), overload)
    positional, keywords = [], {}
    for parameter, operand in zip(operator._schema.arguments, operands, strict=True):
        for kind, members in _ENUMERATIONS.items():
            if kind in str(parameter.real_type) and operand is not None:
                operand = members[operand]
        if parameter.kwarg_only:
            keywords[parameter.name] = operand
        else:
            positional.append(operand)
    return operator(*positional, **keywords)
