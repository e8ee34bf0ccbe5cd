"""Turns `torch.cond` into both of its branches and a choice between their results."""

from typing import Any

import torch
from torch.fx.experimental.symbolic_shapes import free_unbacked_symbols


def inline_branches(program: Any) -> None:
    """Leaves a `cond` whose branches differ in shape, which is then reported as unsupported."""
    graph, done = program.graph, set()
    while pending := [
        node
        for node in graph.find_nodes(op="call_function", target=torch.ops.higher_order.cond)
        if node not in done
    ]:
        for node in pending:
            done.add(node)
            if not free_unbacked_symbols(node.meta["val"]):
                _inline(program.graph_module, node)
        program.graph_module.recompile()


def _inline(module: Any, node: Any) -> None:
    graph, (condition, *branches, operands) = module.graph, node.args
    results = []
    with graph.inserting_before(node):
        for branch in branches:
            inner = module.get_submodule(branch.target).graph
            copies = dict(zip(inner.find_nodes(op="placeholder"), operands, strict=True))
            results.append(graph.graph_copy(inner, copies))
            for nested in inner.find_nodes(op="get_attr"):
                copies[nested].target = f"{branch.target}.{nested.target}"
        if not isinstance(condition.meta["val"], torch.Tensor):
            condition = graph.call_function(torch.ops.aten.scalar_tensor.default, (condition,))
        # It may have any type, and axes of size 1.
        condition = graph.call_function(torch.ops.aten.any.default, (condition,))
        for user in list(node.users):
            both = [each[user.args[1]] for each in results]
            choice = graph.call_function(torch.ops.aten.where.self, (condition, *both))
            choice.meta = dict(user.meta)
            user.replace_all_uses_with(choice)
            graph.erase_node(user)
    for each in (node, *branches):
        if not each.users:
            graph.erase_node(each)
