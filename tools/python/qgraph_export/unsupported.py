"""Names all the operators of a program that torch-mlir cannot lower, by trying each alone."""

import operator
from collections.abc import Callable
from typing import Any

import torch
from torch.utils import _pytree as pytree

from .isolation import succeeds

# These lower only in patterns of several ops.
_IN_PATTERNS = ("quantized_decomposed", "qgraph")
_MOST_PLACES = 3


def list_unsupported(
    graph: Any, lower: Callable[[Any], object], layer_name: Callable[[Any], str]
) -> str:
    """`lower` imports and lowers a graph. Returns "" if every operator lowers by itself."""
    verdicts: dict[str, bool] = {}
    places: dict[str, dict[str, None]] = {}
    for node in graph.nodes:
        if node.op != "call_function" or node.target is operator.getitem:
            continue
        if getattr(node.target, "namespace", None) in _IN_PATTERNS:
            continue
        form = f"{node.target} {pytree.tree_map(_describe_operand, (node.args, node.kwargs))}"
        if form not in verdicts:
            verdicts[form] = not never_lowers(node) and succeeds(
                lambda each: lower(_alone(each)), node
            )
        if not verdicts[form]:
            places.setdefault(_source_name(node), {})[layer_name(node)] = None
    return "; ".join(f"{name} in {_list_places(list(some))}" for name, some in places.items())


def never_lowers(node: Any) -> bool:
    """torch-mlir rewrites `x[mask]` for ever."""
    return node.target is torch.ops.aten.index.Tensor and any(
        each is not None and each.meta["val"].dtype == torch.bool for each in node.args[1]
    )


def _alone(node: Any) -> Any:
    """Returns a graph of just this node, with the operands as its arguments."""
    graph = torch.fx.Graph()
    arguments: dict[Any, Any] = {}
    for operand in node.all_input_nodes:
        arguments[operand] = graph.placeholder(f"operand{len(arguments)}")
        arguments[operand].meta = dict(operand.meta)
    copy = graph.node_copy(node, arguments.__getitem__)
    results = [copy]
    if isinstance(node.meta.get("val"), list | tuple):
        results = [graph.node_copy(user, lambda _: copy) for user in node.users]
    graph.output(tuple(each for each in results if each.meta.get("val") is not None))
    return graph


def _describe_operand(operand: Any) -> Any:
    """Keeps what decides whether an operator lowers, so that alike layers are tried once."""
    if not isinstance(operand, torch.fx.Node):
        return operand
    value = operand.meta.get("val")
    if not isinstance(value, torch.Tensor):
        return type(value).__name__
    return value.dtype, [min(n, 2) if isinstance(n, int) else "?" for n in value.shape]


def _source_name(node: Any) -> str:
    """Returns the operator that the model called, which may have been decomposed into this."""
    name = str(getattr(node.target, "__name__", node.target))
    if isinstance(node.target, torch._ops.OperatorBase):
        name = str(node.target)
    for origin in (node.meta.get("from_node") or [])[:1]:
        if origin.target.count(".") == 2 and "<" not in origin.target:
            name = origin.target
    return name.rpartition(".")[0] if name.count(".") == 2 else name


def _list_places(names: list[str]) -> str:
    more = len(names) - _MOST_PLACES
    return ", ".join(map(repr, names[:_MOST_PLACES])) + (f" and {more} more" if more > 0 else "")
