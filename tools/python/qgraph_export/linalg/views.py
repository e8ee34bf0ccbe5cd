"""The ops that only move elements."""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from .code import code, require
from .scalars import Scalar
from .sizes import RefusedError, Size, Symbol, at_most, equal, maximum, product
from .tensors import (
    Shape,
    Tensor,
    aligned,
    broadcast_shape,
    can_fold,
    empty,
    full,
    generate,
    retyped,
    tensor_type,
)


def describe(shape: Shape) -> str:
    """Spells a shape for a message."""
    return f"[{', '.join(map(str, shape))}]"


def replaced(values: Sequence[Any], axis: int, *new: Any) -> list[Any]:
    """Returns a shape or a list of indices with others in the place of one."""
    return [*values[:axis], *new, *values[axis + 1 :]]


def conform(x: Tensor, shape: Shape) -> Tensor:
    """Requires that `x` has this shape."""
    need = f"the shape {describe(shape)}, not {describe(x.shape)}"
    require(int(x.rank == len(shape)), need)
    for own, size in zip(x.shape, shape, strict=True):
        require(equal(own, size), need)
    return retyped(x, shape)


def common_size(sizes: Sequence[Size]) -> Size:
    """Returns the best known of sizes that have to be equal."""
    return next((size for size in sizes if isinstance(size, int)), sizes[0])


def reshape(x: Tensor, shape: Shape) -> Tensor:
    """Keeps the elements in their order."""
    if x.shape == tuple(shape):
        return x
    count = product(shape)
    need = f"as many elements in {describe(x.shape)} as in {describe(shape)}"
    require(equal(x.count, count), need)
    if x.known is not None and can_fold(shape):
        return Tensor.of(x.known.reshape(shape), x.dtype)
    if 0 in (count, x.count):
        return empty(shape, x.dtype)
    if 1 in (count, x.count):
        flat = _expand(_collapse(conform(x, [1] * x.rank), []), [], [1] * len(shape))
        return _viewed(x, retyped(flat, shape))
    sources, targets = _matching_groups(x.shape, shape)
    merged = retyped(_collapse(x, sources), [product(shape[i] for i in g) for g in targets])
    return _viewed(x, _expand(merged, targets, shape))


def unsqueeze(x: Tensor, axis: int) -> Tensor:
    """Adds an axis of size 1, which becomes `axis`."""
    axis %= x.rank + 1
    return reshape(x, [*x.shape[:axis], 1, *x.shape[axis:]])


def along(x: Tensor, axis: int, rank: int) -> Tensor:
    """Shapes a vector so that it broadcasts along one axis of a tensor of this rank."""
    return reshape(x, [x.count, *[1] * (rank - axis - 1)])


def transpose(x: Tensor, order: Sequence[int]) -> Tensor:
    """Axis `i` of the result is axis `order[i]` of `x`."""
    if sorted(order) != list(range(x.rank)):
        raise RefusedError(f"needs an order of {x.rank} axes, not {describe(order)}")
    shape = [x.shape[axis] for axis in order]
    if list(order) == sorted(order):
        return x
    if x.known is not None and can_fold(shape):
        return Tensor.of(x.known.transpose(order), x.dtype)
    axes = [list(order).index(axis) for axis in range(x.rank)]
    return _viewed(x, generate(shape, lambda _, element: element, (x, axes)))


def move_axis(x: Tensor, source: int, target: int) -> Tensor:
    """Moves one axis, and keeps the order of the others."""
    order = replaced(range(x.rank), source % x.rank)
    order.insert(target % x.rank, source % x.rank)
    return transpose(x, order)


def broadcast_to(x: Tensor, shape: Shape) -> Tensor:
    """Repeats the axes of size 1, and adds leading ones."""
    if x.shape == tuple(shape):
        return x
    require(int(x.rank <= len(shape)), f"{describe(x.shape)} to fit {describe(shape)}")
    for size, joint in zip(shape, broadcast_shape(x.shape, shape), strict=True):
        require(equal(size, joint), f"{describe(x.shape)} to broadcast to {describe(shape)}")
    if x.known is not None and can_fold(shape):
        return Tensor.of(np.broadcast_to(x.known, shape), x.dtype)
    if x.known is not None and x.count == 1:
        return full(shape, x.known.flat[0], x.dtype)
    return generate(shape, lambda _, element: element, aligned(x, shape))


def strided(x: Tensor, starts: Shape, shape: Shape, steps: Shape) -> Tensor:
    """Takes `shape` elements, from `starts` on and `steps` apart. A step may be negative."""
    if x.shape == tuple(shape) and all(n == 0 for n in starts) and all(n == 1 for n in steps):
        return x
    if 0 in (*shape, x.count):
        return Tensor.of(np.zeros(shape), x.dtype) if can_fold(shape) else empty(shape, x.dtype)
    steps = [1 if size == 1 else step for size, step in zip(shape, steps, strict=True)]
    if x.known is not None and can_fold(shape) and not count_dynamic([*starts, *steps]):
        ranges = (a + np.arange(n) * b for a, n, b in zip(starts, shape, steps, strict=True))
        return Tensor.of(x.known[np.ix_(*ranges)], x.dtype)
    if all(isinstance(step, int) and step > 0 for step in steps):
        where = " ".join(map(code().mixed, (starts, shape, steps)))
        types = f"{x.type} to {tensor_type(shape, x.dtype)}"
        name = code().emit(f"tensor.extract_slice {x.name}{where} : {types}")
        return _viewed(x, Tensor(name, shape, x.dtype))
    return generate(
        shape, lambda at: x.at(*(a + i * b for a, i, b in zip(starts, at, steps, strict=True)))
    )


def narrow(x: Tensor, axis: int, start: Size, size: Size) -> Tensor:
    """Takes a stretch of one axis."""
    axis %= x.rank
    starts = replaced([0] * x.rank, axis, start)
    return strided(x, starts, replaced(x.shape, axis, size), [1] * x.rank)


def pick(x: Tensor, axis: int, index: Size) -> Tensor:
    """Takes one index of an axis, which goes away."""
    return reshape(narrow(x, axis, index, 1), replaced(x.shape, axis % x.rank))


def flip(x: Tensor, axes: Sequence[int]) -> Tensor:
    """Reverses some axes."""
    starts = [size - 1 if axis in axes else 0 for axis, size in enumerate(x.shape)]
    return strided(x, starts, x.shape, [-1 if axis in axes else 1 for axis in range(x.rank)])


def insert(part: Tensor, whole: Tensor, starts: Shape, steps: Shape | None = None) -> Tensor:
    """Returns `whole` with `part` in the place of a slice."""
    where = " ".join(map(code().mixed, (starts, part.shape, steps or [1] * part.rank)))
    text = f"tensor.insert_slice {part.name} into {whole.name}{where}"
    return whole.renamed(code().emit(f"{text} : {part.type} into {whole.type}"))


def concatenate(parts: Sequence[Tensor], axis: int) -> Tensor:
    """Joins tensors along an axis."""
    first = parts[0]
    require(int(len({(x.rank, x.dtype) for x in parts}) == 1), "inputs of one rank and type")
    axis %= first.rank
    parts = [x for x in parts if x.shape[axis] != 0] or [first]
    shape = [common_size(sizes) for sizes in zip(*(x.shape for x in parts), strict=True)]
    parts = [conform(x, replaced(shape, axis, x.shape[axis])) for x in parts]
    shape[axis] = sum(x.shape[axis] for x in parts)
    if len(parts) == 1:
        return parts[0]
    if all(x.known is not None for x in parts) and can_fold(shape):
        return Tensor.of(np.concatenate([x.known for x in parts], axis), first.dtype)
    names, types = ", ".join(x.name for x in parts), ", ".join(x.type for x in parts)
    text = f"tensor.concat dim({axis}) {names} : ({types}) -> {tensor_type(shape, first.dtype)}"
    return Tensor(code().emit(text), shape, first.dtype)


def stack(parts: Sequence[Tensor], axis: int) -> Tensor:
    """Joins tensors along a new axis."""
    return concatenate([unsqueeze(x, axis) for x in parts], axis)


def pad(x: Tensor, before: Shape, after: Shape, element: Any = 0) -> Tensor:
    """Adds a number or a scalar around each axis. A negative amount cuts."""
    shape = [a + size + b for a, size, b in zip(before, x.shape, after, strict=True)]
    for size in shape:
        require(at_most(0, size), "padding that cuts no more than there is")
    low, high = ([maximum(n, 0) for n in side] for side in (before, after))
    grown = [a + size + b for a, size, b in zip(low, x.shape, high, strict=True)]
    if x.count == 0:
        x = full(grown, element, x.dtype)
    elif any(n != 0 for n in low + high):
        value = Scalar.of(element, x.dtype)
        where = f"low{code().mixed(low)} high{code().mixed(high)}"
        indices = [code().new_name() for _ in shape]
        header = ", ".join(f"{name}: index {code().location()}" for name in indices)
        body = f"^bb0({header}):\ntensor.yield {value.name} : {value.type} {code().location()}"
        text = f"tensor.pad {x.name} {where} {{\n{body}\n}} : {x.type} to "
        name = code().emit_many(text + tensor_type(grown, x.dtype), 1, [x.name, value.name])[0]
        x = Tensor(name, grown, x.dtype)
    return strided(x, [a - b for a, b in zip(low, before, strict=True)], shape, [1] * x.rank)


class ViewOf:
    """The origin of a reshape, transpose or slice."""

    def __init__(self, source: Tensor) -> None:
        self.root: Tensor = source.origin.root if isinstance(source.origin, ViewOf) else source


def _viewed(source: Tensor, view: Tensor) -> Tensor:
    if view is not source:
        view.origin = ViewOf(source)
    return view


def _matching_groups(source: Shape, target: Shape) -> tuple[list[range], list[range]]:
    """Cuts both shapes wherever the axes before the cut, or those after, provably agree."""

    def cuts(shape: Shape) -> list[int]:
        return [axis for axis, size in enumerate(shape) if size != 1][1:]

    pairs = [(0, 0)]
    for i, j in itertools.product(cuts(source), cuts(target)):
        sides = (source[:i], target[:j]), (source[i:], target[j:])
        is_later = i > pairs[-1][0] and j > pairs[-1][1]
        if is_later and any(product(a) == product(b) for a, b in sides):
            pairs.append((i, j))
    sources, targets = zip(*pairs, (len(source), len(target)), strict=True)
    return (
        [range(*ends) for ends in itertools.pairwise(sources)],
        [range(*ends) for ends in itertools.pairwise(targets)],
    )


def _collapse(x: Tensor, groups: Sequence[range]) -> Tensor:
    if len(groups) == x.rank:
        return x
    shape = [product(x.shape[axis] for axis in group) for group in groups]
    types = f"{x.type} into {tensor_type(shape, x.dtype)}"
    text = f"tensor.collapse_shape {x.name} {[list(group) for group in groups]} : {types}"
    return Tensor(code().emit(text), shape, x.dtype)


def _expand(x: Tensor, groups: Sequence[range], shape: Shape) -> Tensor:
    if len(shape) == x.rank:
        return x
    how = f"{[list(group) for group in groups]} output_shape {code().mixed(shape)}"
    text = f"tensor.expand_shape {x.name} {how} : {x.type} into {tensor_type(shape, x.dtype)}"
    return Tensor(code().emit(text), shape, x.dtype)


def count_dynamic(shape: Shape) -> int:
    """Counts the sizes that are not fixed."""
    return sum(isinstance(size, Symbol) for size in shape)
