"""What nodes are called, what they hold and read, and the order in which they run."""

import graphlib
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from ..errors import list_few
from ..linalg.sizes import RefusedError


def domain_of(owner: Any) -> str:
    """Returns the domain of a node or an operator set. ONNX's own has two spellings."""
    return "" if owner.domain == "ai.onnx" else str(owner.domain)


def opset_versions(owner: Any) -> dict[str, int]:
    """Returns the version of each domain that a model or a function imports."""
    return {domain_of(each): each.version for each in owner.opset_import}


def operator_name(node: Any) -> str:
    """Returns a node's operator, behind its domain unless that is ONNX's own."""
    return f"{node.domain}.{node.op_type}" if domain_of(node) else str(node.op_type)


def node_name(node: Any) -> str:
    """Returns the name of a node's layer."""
    return str(node.name or next(filter(None, node.output), node.op_type))


def subgraphs(node: Any) -> list[Any]:
    """Returns a node's branches or its body."""
    return [each.g for each in node.attribute if each.HasField("g")]


def graphs_within(graph: Any) -> Iterator[Any]:
    """Yields all the subgraphs of a graph or a function, innermost first, and then itself."""
    for node in graph.node:
        for inner in subgraphs(node):
            yield from graphs_within(inner)
    yield graph


def stored_tensors(graph: Any) -> dict[str, Any]:
    """Returns a graph's initializers, dense or sparse."""
    sparse = {each.values.name: each for each in graph.sparse_initializer}
    return {each.name: each for each in graph.initializer} | sparse


def constants_within(graph: Any) -> dict[str, Any]:
    """Returns the dense initializers and `Constant` tensors of a graph and its subgraphs."""
    found: dict[str, Any] = {}
    for inner in graphs_within(graph):
        found |= {tensor.name: tensor for tensor in inner.initializer}
        for node in inner.node:
            if node.op_type == "Constant" and node.attribute[0].HasField("t"):
                found[node.output[0]] = node.attribute[0].t
    return found


def replace_all(field: Any, messages: Iterable[Any]) -> None:
    """Sets a repeated field to copies of messages, which may be its own."""
    kept = list(messages)
    del field[:]
    field.extend(kept)


def names_read(node: Any) -> set[str]:
    """Returns the values that a node reads, and those that its subgraphs take from outside."""
    names = set(node.input)
    for graph in subgraphs(node):
        read = {value.name for value in graph.output}.union(*map(names_read, graph.node))
        made = (name for inner in graph.node for name in inner.output)
        names |= read - {*made, *stored_tensors(graph), *(value.name for value in graph.input)}
    return names - {""}


def needed_in_order(nodes: Sequence[Any], outputs: Sequence[str]) -> list[Any]:
    """Sorts the nodes, as some tools leave that to the runtime, and drops the dead ones."""
    counts = Counter(name for node in nodes for name in node.output if name)
    if repeated := [name for name, count in counts.items() if count > 1]:
        raise RefusedError(f"defines {list_few(repeated)} more than once")
    makers = {name: index for index, node in enumerate(nodes) for name in node.output if name}
    sources: dict[int, set[int]] = {}
    pending = {makers[name] for name in outputs if name in makers}
    while pending:
        index = pending.pop()
        sources[index] = {makers[name] for name in names_read(nodes[index]) if name in makers}
        pending.update(each for each in sources[index] if each not in sources)
    if all(source < index for index, each in sources.items() for source in each):
        return [nodes[index] for index in sorted(sources)]
    try:
        return [nodes[index] for index in graphlib.TopologicalSorter(sources).static_order()]
    except graphlib.CycleError:
        raise RefusedError("has a cycle") from None
