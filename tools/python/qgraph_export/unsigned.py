"""Has a program compute in signed integers, since torch-mlir takes many unsigned ones for those."""

import operator
from typing import Any

import torch
from torch.utils import _pytree as pytree

aten = torch.ops.aten

# torch-mlir has no such types, so these tensors hold the same bits as signed ones.
_STORED_AS = {torch.uint16: torch.int16, torch.uint32: torch.int32, torch.uint64: torch.int64}
_UNSIGNED = (torch.uint8, *_STORED_AS)
_WIDENED = dict.fromkeys(_UNSIGNED, torch.int64)
# These move elements without looking at them.
_MOVES = (
    *(aten.alias, aten.cat, aten.clone, aten.expand, aten.flip, aten.permute, aten.select),
    *(aten.slice, aten.split_with_sizes, aten.squeeze, aten.transpose, aten.unsqueeze, aten.view),
    *(aten.embedding, aten.gather, aten.index_select, aten.sym_size, aten.lift_fresh_copy),
)
# torch-mlir casts from bytes correctly.
_CASTS = (aten._to_copy, torch.ops.prims.convert_element_type)


def unsigned_positions(nodes: list[Any]) -> list[int]:
    """Returns which of these nodes are unsigned tensors."""
    return [index for index, node in enumerate(nodes) if _dtype(node) in _UNSIGNED]


def compute_in_signed(program: Any) -> None:
    """Widens the unsigned operands of each operator, and wraps its result around."""
    graph = program.graph
    types = {node: _dtype(node) for node in graph.nodes}
    if not any(dtype in _UNSIGNED for dtype in types.values()):
        return
    for table in (program.state_dict, program.constants):
        for name, tensor in table.items():
            if getattr(tensor, "dtype", None) in _STORED_AS:
                table[name] = tensor.view(_STORED_AS[tensor.dtype])
    for node in list(types):
        if node.target is aten._assert_tensor_metadata.default:
            graph.erase_node(node)
        elif _computes(node):
            _widen(node, types)
        elif "val" in node.meta:
            _retype(node, _STORED_AS)


def _dtype(node: Any) -> Any:
    return getattr(getattr(node, "meta", {}).get("val"), "dtype", None)


def _computes(node: Any) -> bool:
    if node.op != "call_function" or node.target is operator.getitem:
        return False
    kind = getattr(node.target, "overloadpacket", None)
    if kind in _CASTS and _dtype(node.args[0]) == torch.uint8:
        return _dtype(node) in _STORED_AS
    is_quantized = getattr(node.target, "namespace", None) == "quantized_decomposed"
    return not is_quantized and kind not in _MOVES


def _widen(node: Any, types: dict[Any, Any]) -> None:
    for operand in node.all_input_nodes:
        if (dtype := types.get(operand)) in _UNSIGNED:
            with node.graph.inserting_before(node):
                node.replace_input_with(operand, _as_number(operand, dtype, node, types[node]))
    results = list(node.users) if isinstance(node.meta.get("val"), list | tuple) else [node]
    if not any(types[result] in _UNSIGNED for result in results):
        return
    node.args, node.kwargs = pytree.tree_map_only(
        torch.dtype, lambda each: _WIDENED.get(each, each), (node.args, node.kwargs)
    )
    _retype(node, _WIDENED)
    for result in results:
        if (dtype := types[result]) in _UNSIGNED:
            _retype(result, _WIDENED)
            users = list(result.users)
            with node.graph.inserting_before(result.next):
                narrow = _narrow(result, dtype, node)
            for user in users:
                user.replace_input_with(result, narrow)
            types[narrow], types[result] = dtype, torch.int64


def _as_number(operand: Any, dtype: Any, user: Any, result_type: Any) -> Any:
    """Returns an unsigned tensor's values in int64. A uint64 keeps its bits, but for a cast."""
    wide = _cast(operand, torch.int64, user)
    if dtype in (torch.uint16, torch.uint32):
        return _call(aten.bitwise_and.Scalar, user, wide, torch.iinfo(dtype).max)
    if dtype == torch.uint64 and getattr(result_type, "is_floating_point", False):
        real = _cast(wide, torch.float64, user)
        wrapped = _call(aten.add.Scalar, user, real, 2.0**64)
        number = _call(aten.where.self, user, _call(aten.lt.Scalar, user, wide, 0), wrapped, real)
        return _cast(number, result_type, user)
    return wide


def _narrow(value: Any, dtype: Any, origin: Any) -> Any:
    if dtype != torch.uint8:
        return _cast(value, _STORED_AS[dtype], origin)
    # torch-mlir folds a cast of a constant to bytes into invalid IR, but folds no mask.
    return _cast(_call(aten.bitwise_and.Scalar, origin, value, 0xFF), dtype, origin)


def _cast(value: Any, dtype: Any, origin: Any) -> Any:
    return _call(torch.ops.prims.convert_element_type.default, origin, value, dtype)


def _call(target: Any, origin: Any, *operands: Any) -> Any:
    """Inserts a node of the same layer as `origin`."""
    node = origin.graph.call_function(target, operands)
    values = [each.meta["val"] if isinstance(each, torch.fx.Node) else each for each in operands]
    with values[0].fake_mode:
        node.meta = {**origin.meta, "val": target(*values)}
    node.meta.pop("tensor_meta", None)
    return node


def _retype(node: Any, changes: dict[Any, Any]) -> None:
    """Changes the types of a node's results."""

    def convert(value: Any) -> Any:
        with value.fake_mode:
            return value.to(changes.get(value.dtype, value.dtype))

    node.meta["val"] = pytree.tree_map_only(torch.Tensor, convert, node.meta["val"])
    node.meta.pop("tensor_meta", None)
