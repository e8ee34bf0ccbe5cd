"""Operators that read or change only a shape."""

from typing import Any

from ...linalg.code import require
from ...linalg.elements import INT64
from ...linalg.sizes import Size, at_least, at_most, bounds, equal, less, maximum, product, select
from ...linalg.tensors import Shape, Tensor, broadcast_shape
from ...linalg.views import broadcast_to, describe, reshape
from ..registry import Integers, flag_axes, integers, operator


def valid_shape(sizes: Shape) -> Shape:
    """Requires that no size is negative."""
    for size in sizes:
        require(at_most(0, size), f"a shape without negative sizes, not {describe(sizes)}")
    return [at_least(size, 0) for size in sizes]


def around_axis(shape: Shape, axis: Size) -> list[Size]:
    """Merges the axes before one, which may be chosen at run time, and those after it."""
    tests: list[Any] = [less, equal, lambda i, axis: less(axis, i)]
    return [product(select(test(i, axis), n, 1) for i, n in enumerate(shape)) for test in tests]


@operator("Shape")
def _shape(x: Tensor, *, start: int = 0, end: int | None = None) -> Tensor:
    return Tensor.of(x.shape[start:end], INT64)


@operator("Size")
def _size(x: Tensor) -> Tensor:
    return Tensor.of(x.count, INT64)


def _copy_for_zero(size: Size, own: Size) -> Size:
    """In Reshape's shape, 0 stands for the input's size along that axis."""
    if isinstance(size, int) or bounds(size)[0] < 0:
        return select(equal(size, 0), own, size)
    if size != own:
        # To copy `own` only for an empty tensor would hide that this size is another's.
        require(maximum(less(0, size), equal(own, 0)), f"{size} to be above 0")
    return size


def _fill_open_axis(sizes: Shape, old: Shape) -> Shape:
    """Replaces a -1 with the size that keeps the number of elements."""
    is_open = [equal(size, -1) for size in sizes]
    require(at_most(sum(is_open), 1), "a shape with only one -1")
    if all(flag == 0 for flag in is_open):
        return sizes
    # Sizes that both shapes have cancel now, so that no division by them is left for run time.
    dividends, divisors = list(old), []
    for flag, given in zip(is_open, sizes, strict=True):
        size = select(flag, 1, given)
        if size in dividends and size != 0:
            dividends.remove(size)
        else:
            divisors.append(size)
    divisor = product(divisors)
    if 1 not in is_open:
        # There may be no -1 after all, and then a size of 0 is valid.
        divisor = select(equal(divisor, 0), 1, divisor)
    rest = product(dividends) // divisor
    return [select(flag, rest, size) for flag, size in zip(is_open, sizes, strict=True)]


@operator("Reshape")
def _reshape(x: Tensor, shape: Integers, *, allowzero: int = 0) -> Tensor:
    sizes = integers(shape)
    if not allowzero:
        sizes = [*map(_copy_for_zero, sizes, x.shape), *sizes[x.rank :]]
    return reshape(x, valid_shape(_fill_open_axis(sizes, x.shape)))


@operator("Flatten")
def _flatten(x: Tensor, *, axis: int) -> Tensor:
    require(int(abs(axis) <= x.rank), f"an axis within the rank {x.rank}, not {axis}")
    return reshape(x, [product(x.shape[:axis]), product(x.shape[axis:])])


def drop_axes(x: Tensor, flags: Shape, count: int) -> Tensor:
    """Removes the `count` axes of size 1 for which a condition holds."""
    require(equal(sum(flags), count), "axes that differ")
    shape: list[Size] = [1] * (x.rank - count)
    place: Size = 0
    for flag, size in zip(flags, x.shape, strict=True):
        shape = [select(equal(place, i) * (1 - flag), size, old) for i, old in enumerate(shape)]
        place += 1 - flag
    return reshape(x, shape)


@operator("Squeeze")
def _squeeze(x: Tensor, axes: Integers = None) -> Tensor:
    chosen = integers(axes)
    if not chosen:
        for size in x.shape:
            if size != 1:
                require(1 - equal(size, 1), f"{size} not to be 1, or else a list of axes")
        return reshape(x, [size for size in x.shape if size != 1])
    flags = flag_axes(chosen, x.rank)
    for flag, size in zip(flags, x.shape, strict=True):
        require(maximum(1 - flag, equal(size, 1)), f"{size} to be 1")
    return drop_axes(x, flags, len(chosen))


@operator("Unsqueeze")
def _unsqueeze(x: Tensor, axes: Integers) -> Tensor:
    chosen = integers(axes)
    flags = flag_axes(chosen, x.rank + len(chosen))
    require(equal(sum(flags), len(chosen)), "axes that differ")
    shape = []
    place: Size = 0
    for flag in flags:
        size: Size = 1
        for axis, own in enumerate(x.shape):
            size = select(equal(place, axis) * (1 - flag), own, size)
        shape.append(size)
        place += 1 - flag
    return reshape(x, shape)


@operator("Expand")
def _expand(x: Tensor, shape: Tensor) -> Tensor:
    return broadcast_to(x, broadcast_shape(x.shape, valid_shape(shape.sizes())))
