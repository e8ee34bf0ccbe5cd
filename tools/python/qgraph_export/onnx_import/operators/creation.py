"""Operators that make a tensor from little or nothing."""

import math
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...linalg.code import code, require
from ...linalg.elements import BOOL, FLOAT32, FLOAT64, INT64, UINT64, DType, is_float
from ...linalg.scalars import Scalar
from ...linalg.sizes import Size, divide_up, equal, maximum
from ...linalg.tensors import Shape, Tensor, can_fold, full, generate
from ...linalg.views import along, pick, reshape, unsqueeze
from ..registry import Node, element_type, fixed_axis, integer, operator, widened
from .shapes import valid_shape

RANDOM = ("Bernoulli", "RandomNormal", "RandomNormalLike", "RandomUniform", "RandomUniformLike")


def count_up(count: Size, dtype: DType = INT64) -> Tensor:
    """Returns 0, 1, ..., count - 1."""
    if can_fold([count]):
        return Tensor.of(np.arange(count), dtype)
    return generate([count], lambda at: Scalar.of(at[0], dtype))


@operator("Constant")
def _constant(
    *,
    value: Any = None,
    sparse_value: Any = None,
    value_int: Any = None,
    value_ints: Any = None,
    value_float: Any = None,
    value_floats: Any = None,
) -> Any:
    for dtype, given in ((INT64, (value_int, value_ints)), (FLOAT32, (value_float, value_floats))):
        for numbers in given:
            if numbers is not None:
                return Tensor.of(numbers, dtype)
    return sparse_value if value is None else value


@operator("ConstantOfShape")
def _constant_of_shape(shape: Tensor, *, value: Any = None) -> Tensor:
    element, dtype = (0, FLOAT32) if value is None else (value.constant.flat[0], value.dtype)
    return full(valid_shape(shape.sizes()), element, dtype)


@operator("Range", ignores=["stash_type"])
def _range(start: Tensor, limit: Tensor, delta: Tensor) -> Any:
    dtype = start.dtype
    start, limit, delta = (widened(reshape(x, [])) for x in (start, limit, delta))
    if is_float(dtype):
        steps = (limit - start).to(FLOAT64) / delta.to(FLOAT64)
        count = integer(steps.apply("ceil").to(INT64))
    else:
        count = divide_up(integer(limit) - integer(start), integer(delta))
    return (count_up(maximum(count, 0), start.dtype) * delta + start).to(dtype)


@operator("EyeLike")
def _eye_like(x: Tensor, *, k: int, dtype: int = 0) -> Tensor:
    wanted = element_type(dtype) if dtype else x.dtype
    return generate(x.shape, lambda at: Scalar.of(equal(at[1] - at[0], k), wanted))


@operator("OneHot")
def _one_hot(indices: Tensor, depth: Tensor, values: Tensor, *, axis: int) -> Tensor:
    rank, count = indices.rank + 1, valid_shape([integer(depth.to(INT64))])[0]
    axis = fixed_axis(axis, rank)
    chosen = unsqueeze(indices.to(INT64), axis)
    hot = (chosen < 0).choose(chosen + count, chosen).equals(along(count_up(count), axis, rank))
    return hot.choose(pick(values, 0, 1), pick(values, 0, 0))


@operator("Dropout", ignores=["seed"])
def _dropout(x: Tensor, ratio: Any = None, training: Tensor | None = None) -> tuple[Tensor, ...]:
    if training is not None:
        drops = training if ratio is None else training & (ratio > 0)
        require(1 - integer(drops), "training_mode to be off")
    return x, full(x.shape, True, BOOL)


def _scrambled(counter: Scalar) -> Scalar:
    """SplitMix64."""
    bits = counter * 0x9E3779B97F4A7C15
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        bits = (bits ^ bits.apply("shift_right", shift)) * factor
    return bits


def _uniform(shape: Shape, seed: float | None, node: Node, stream: int = 0) -> Tensor:
    """Numbers in (0, 1). A function has no state, so each run draws the same ones."""
    name = f"{node.name if seed is None else seed} {stream}"
    key = Scalar.of(zlib.crc32(name.encode()) << 32, UINT64)
    for trip in code().trips:
        key = _scrambled(key + trip)

    def element(at: Shape) -> Scalar:
        index: Size = 0
        for i, size in zip(at, shape, strict=True):
            index = index * size + i
        return (_scrambled(key + index).apply("shift_right", 41).to(FLOAT32) + 0.5) * 2.0**-23

    return generate(shape, element)


@dataclass(frozen=True)
class _Draw:
    """The attributes that the random operators share."""

    shape: Sequence[int] = ()
    dtype: int = 0
    seed: float | None = None

    def result(self, like: Tensor | None) -> tuple[Shape, DType]:
        """Returns the result's shape and type. An operator's input is the default for both."""
        if like is None:
            return self.shape, element_type(self.dtype)
        return like.shape, element_type(self.dtype) if self.dtype else like.dtype


@operator("RandomUniform", "RandomUniformLike")
def _random_uniform(
    like: Tensor | None = None, *, low: float, high: float, draw: _Draw, node: Node
) -> Tensor:
    sizes, wanted = draw.result(like)
    return (_uniform(sizes, draw.seed, node) * (high - low) + low).to(wanted)


@operator("RandomNormal", "RandomNormalLike")
def _random_normal(
    like: Tensor | None = None, *, mean: float, scale: float, draw: _Draw, node: Node
) -> Tensor:
    sizes, wanted = draw.result(like)
    # The transform of Box and Muller.
    radius = (_uniform(sizes, draw.seed, node).apply("log") * -2).apply("sqrt")
    angle = _uniform(sizes, draw.seed, node, stream=1) * (2 * math.pi)
    return (radius * angle.apply("cos") * scale + mean).to(wanted)


@operator("Bernoulli")
def _bernoulli(chances: Tensor, *, dtype: int = 0, seed: float | None = None, node: Node) -> Any:
    drawn = _uniform(chances.shape, seed, node) < chances.to(FLOAT32)
    return drawn.to(element_type(dtype) if dtype else chances.dtype)
