"""Counts what a quantized graph computes in int8, by one rule for every side's format.

The formats split a layer into different ops. So an edge joins two layers, and whatever lies
between them, such as a bias, a ReLU, a pool or a reshape, is part of it.
"""

from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from enum import Enum


class Kind(Enum):
    """What an op does. The ops inside a layer are OTHER, except for one that stands for it."""

    INPUT = "input"
    OUTPUT = "output"
    CONVOLUTION = "convolution"
    # Becomes ATTENTION where both operands are activations.
    LINEAR = "linear"
    ATTENTION = "attention product"
    # A layer only where it adds two activations.
    ADD = "add"
    # A layer only where it looks up rows of a constant by the model's integer inputs.
    GATHER = "embedding"
    NORM = "layer norm"
    SOFTMAX = "softmax"
    GELU = "GELU"
    # The rest are not layers.
    INTEGER_INPUT = "integer input"
    # Its result is 8-bit integers, or those times a scale.
    ROUND = "round"
    # Its result holds the values of its first operand.
    LAYOUT = "layout"
    # Its result depends on no value of its operands.
    SHAPE = "shape"
    OTHER = "other"


_PRODUCTS = (Kind.CONVOLUTION, Kind.LINEAR)
_ALWAYS_LAYERS = (*_PRODUCTS, Kind.INPUT, Kind.OUTPUT, Kind.NORM, Kind.SOFTMAX, Kind.GELU)


@dataclass(frozen=True)
class Node:
    """An op. Its operands are the names of earlier nodes; any other name is a float constant."""

    name: Hashable
    kind: Kind
    operands: Sequence[Hashable] = ()
    multiply_adds: int = 0


@dataclass(frozen=True)
class Coverage:
    """`rounded_edges` counts by the kinds of both ends, as in "linear → add"."""

    multiply_adds: int
    int8_share: float
    rounded_edges: dict[str, int]


@dataclass(frozen=True)
class _Value:
    # For an activation, the place and the kind of the last layer before it.
    source: tuple[int, Kind] | None = None
    # Whether it was rounded since then, and whether it still is 8-bit.
    was_rounded: bool = False
    is_int8: bool = False
    is_index: bool = False


def measure(nodes: Iterable[Node]) -> Coverage:
    """A product counts as int8 if both of its factors are 8-bit."""
    values: dict[Hashable, _Value] = {}
    edges: Counter[str] = Counter()
    total = int8 = 0
    for place, node in enumerate(nodes):
        operands = [values.get(name, _Value()) for name in node.operands]
        kind = _layer_kind(node.kind, operands)
        if kind is None:
            values[node.name] = _pass_through(node.kind, operands)
            continue
        values[node.name] = _Value((place, kind))
        sources = {each.source for each in operands if each.source and each.was_rounded}
        edges.update(f"{source.value} → {kind.value}" for _, source in sources)
        if node.kind in _PRODUCTS:
            total += node.multiply_adds
            int8 += node.multiply_adds * (operands[0].is_int8 and operands[1].is_int8)
    return Coverage(total, int8 / total, dict(edges))


def _layer_kind(kind: Kind, operands: Sequence[_Value]) -> Kind | None:
    if kind is Kind.LINEAR and operands[1].source:
        return Kind.ATTENTION
    sources = {each.source for each in operands if each.source}
    is_layer = (
        kind in _ALWAYS_LAYERS
        or (kind is Kind.ADD and len(sources) > 1)
        or (kind is Kind.GATHER and _is_lookup(operands))
    )
    return kind if is_layer else None


def _is_lookup(operands: Sequence[_Value]) -> bool:
    table, indices = operands[:2]
    return indices.is_index and not table.is_index and not table.source


def _pass_through(kind: Kind, operands: Sequence[_Value]) -> _Value:
    if kind is Kind.SHAPE:
        return _Value()
    if activations := [each for each in operands if each.source]:
        # Of x and f(x), as in x * erf(x), the later one tells which layer this op ends.
        latest = max(activations, key=lambda each: each.source[0] if each.source else 0)
        if kind is Kind.ROUND:
            return replace(latest, was_rounded=True, is_int8=True)
        return replace(latest, is_int8=latest.is_int8 and kind is Kind.LAYOUT)
    return _Value(
        # A weight's scale and zero point may be ops of their own.
        is_int8=kind is Kind.ROUND or any(each.is_int8 for each in operands),
        is_index=kind is Kind.INTEGER_INPUT or any(each.is_index for each in operands),
    )
