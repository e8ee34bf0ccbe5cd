"""Sequences and optional values, as lists and None. They exist only during the export."""

from typing import Any

from ...linalg.elements import BOOL, INT64
from ...linalg.sizes import divide_up, minimum
from ...linalg.tensors import Tensor
from ...linalg.views import pick, stack
from ..registry import fixed_axis, integer, operator
from .movement import concat, split_sizes

Tensors = list[Tensor]

operator("SequenceConstruct")(lambda *tensors: list(tensors))
operator("SequenceEmpty", ignores=["dtype"])(lambda: [])
operator("SequenceLength")(lambda tensors: Tensor.of(len(tensors), INT64))
operator("SequenceAt")(lambda tensors, place: tensors[int(integer(place))])
operator("Optional", "OptionalGetElement", ignores=["type"])(lambda value=None: value)
operator("OptionalHasElement")(lambda value=None: Tensor.of(value is not None, BOOL))


@operator("SequenceInsert")
def _insert(tensors: Tensors, new: Tensor, place: Tensor | None = None) -> Tensors:
    index = len(tensors) if place is None else int(integer(place))
    return [*tensors[:index], new, *tensors[index:]]


@operator("SequenceErase")
def _erase(tensors: Tensors, place: Tensor | None = None) -> Tensors:
    rest = list(tensors)
    del rest[-1 if place is None else int(integer(place))]
    return rest


@operator("SequenceMap")
def _map(tensors: Tensors, *others: Any, body: Any) -> tuple[Tensors, ...]:
    columns = [each if isinstance(each, list) else [each] * len(tensors) for each in others]
    return tuple(map(list, zip(*map(body, tensors, *columns), strict=True)))


@operator("ConcatFromSequence")
def _join(tensors: Tensors, *, axis: int, new_axis: int) -> Tensor:
    if new_axis:
        return stack(tensors, fixed_axis(axis, tensors[0].rank + 1))
    return concat(*tensors, axis=axis)


@operator("SplitToSequence")
def _split(x: Tensor, split: Tensor | None = None, *, axis: int, keepdims: int) -> Tensors:
    axis = fixed_axis(axis, x.rank)
    size = x.shape[axis]
    if split is None and not keepdims:
        return [pick(x, axis, index) for index in range(size)]
    if split is not None and split.rank:
        return split_sizes(x, axis, split.sizes())
    part = 1 if split is None else integer(split)
    sizes = [minimum(part, size - i * part) for i in range(divide_up(size, part))]
    return split_sizes(x, axis, sizes)
