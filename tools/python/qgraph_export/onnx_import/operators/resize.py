"""Resize and Upsample. Each resized axis gets a table of the positions that it reads."""

import functools
import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Any

from ...linalg.code import code, require
from ...linalg.elements import FLOAT32, FLOAT64, INT64, extremes, is_float
from ...linalg.reductions import accumulator, reduce
from ...linalg.scalars import Scalar
from ...linalg.sizes import Size, at_least, maximum
from ...linalg.tensors import Shape, Tensor, generate, generic, position
from ...linalg.views import along, pick, replaced, unsqueeze
from ..registry import Node, fixed_axis, integer, one_of, operator
from .creation import count_up
from .shapes import valid_shape


def _real(size: Size) -> Tensor:
    return Tensor.of(size, INT64).to(FLOAT32)


@dataclass(frozen=True)
class _Axis:
    """One axis before and after. The scale and the region's ends are tensors of rank 0."""

    size: Size
    new_size: Size
    scale: Tensor
    region: tuple[Tensor, Tensor] | None

    def coordinates(self, mode: str) -> Tensor:
        """Where each element of the result lies in the input, in f32 as ONNX Runtime has it."""
        at = count_up(self.new_size, FLOAT32)
        size, new_size = _real(self.size), _real(self.new_size)
        gaps = _real(maximum(self.new_size - 1, 1))
        centred = (at + 0.5) / self.scale - 0.5
        if self.region:
            start, end = self.region
            spread = start * (size - 1) + at * (end - start) * (size - 1) / gaps
            return (new_size > 1).choose(spread, (start + end) * 0.5 * (size - 1))
        ways: dict[str, Callable[[], Tensor]] = {
            "half_pixel": lambda: centred,
            "half_pixel_symmetric": lambda: (
                (size / 2 * (1 - new_size / (self.scale * size))).to(FLOAT64)
                + (at.to(FLOAT64) + 0.5) / self.scale.to(FLOAT64)
                - 0.5
            ).to(FLOAT32),
            "pytorch_half_pixel": lambda: (new_size > 1).choose(centred, 0),
            "align_corners": lambda: at * (size - 1) / gaps,
            "asymmetric": lambda: at / self.scale,
            "tf_half_pixel_for_nn": lambda: (at + 0.5) / self.scale,
        }
        transform = one_of("coordinate_transformation_mode", mode, ways)
        # An axis whose scale turns out to be 1 is not touched.
        return self.scale.equals(1).choose(at, transform())

    def nearest(self, places: Tensor, mode: str | None) -> Tensor:
        """Rounds coordinates. The first versions have no mode, and round up where they shrink."""
        if mode is None:
            return self.within((self.scale < 1).choose(places.apply("ceil"), places.apply("floor")))
        return self.within(one_of("nearest_mode", mode, _NEAREST)(places))

    def within(self, places: Tensor) -> Tensor:
        """Returns the nearest indices that the input has."""
        return places.clamp(0, _real(self.size - 1)).to(INT64)


# ONNX Runtime takes what is this near a half for one.
_TIE = 1e-6
_NEAREST: dict[str, Callable[[Tensor], Tensor]] = {
    "round_prefer_floor": lambda x: (x.to(FLOAT64) - (0.5 + _TIE)).apply("ceil").to(FLOAT32),
    "round_prefer_ceil": lambda x: (x.to(FLOAT64) + (0.5 + _TIE)).apply("floor").to(FLOAT32),
    "floor": lambda x: x.apply("floor"),
    "ceil": lambda x: x.apply("ceil"),
}


def cubic_weight(distance: Any, a: float) -> Any:
    """The cubic convolution kernel of Keys, at a distance that is not negative."""
    near = ((a + 2) * distance - (a + 3)) * distance * distance + 1
    far = ((a * distance - 5 * a) * distance + 8 * a) * distance - 4 * a
    return (distance <= 1).choose(near, (distance < 2).choose(far, 0))


def _filter(
    axis: _Axis, places: Tensor, cubic: float | None, antialias: int, exclude_outside: int
) -> tuple[Tensor, Tensor]:
    """Returns the indices and the weights, a row for each element of the result."""
    reach: Size = 1 if cubic is None else 2
    narrowing = axis.scale.apply("minimum", 1) if antialias else Tensor.of(1, FLOAT32)
    reach = at_least(integer((reach / narrowing).apply("ceil").to(INT64)), 1)
    places = unsqueeze(places, 1)
    taps = places.apply("floor") + (count_up(2 * reach, FLOAT32) - _real(reach - 1))
    distances = abs(taps - places) * narrowing
    weights = (
        (1 - distances).apply("maximum", 0) if cubic is None else cubic_weight(distances, cubic)
    )
    if exclude_outside:
        weights = ((taps >= 0) & (taps < _real(axis.size))).choose(weights, 0)
    if exclude_outside or antialias:
        weights /= reduce(weights, "add", [1])
    return axis.within(taps), weights


def _blend(x: Tensor, taps: dict[int, list[tuple[Tensor, Tensor | None]]], shape: Shape) -> Tensor:
    """Sums over every choice of one tap for each axis, in one op that the compiler recognizes."""
    inputs = [(t, [axis]) for axis in taps for tap in taps[axis] for t in tap if t is not None]

    def element(at: Shape, *read: Scalar) -> Scalar:
        found = dict(zip((table for table, _ in inputs), read, strict=True))
        total = None
        for choice in itertools.product(*taps.values()):
            place = dict(zip(taps, (found[index].size() for index, _ in choice), strict=True))
            term = x.at(*(place.get(axis, index) for axis, index in enumerate(at)))
            for _, weight in choice:
                term = term if weight is None else term * found[weight]
            total = term if total is None else total + term
        assert total is not None
        return total

    return generate(shape, element, *inputs)


def _filter_axis(x: Tensor, axis: int, indices: Tensor, weights: Tensor) -> Tensor:
    shape = replaced(x.shape, axis, indices.shape[0])

    def step(index: Scalar, weight: Scalar, total: Scalar) -> Scalar:
        at = [position(loop, size) for loop, size in enumerate(shape)]
        return total + x.at(*replaced(at, axis, index.size())) * weight

    inputs = [(table, [axis, x.rank]) for table in (indices, weights)]
    return generic(x.rank + 1, inputs, [(accumulator(shape, 0, x), range(x.rank))], step)[0]


def _interpolate(
    x: Tensor, filters: dict[int, tuple[Tensor, Tensor]], shape: Shape, name: str
) -> Any:
    y = x if x.dtype == FLOAT64 else x.to(FLOAT32)
    filters = {axis: (indices, weights.to(y.dtype)) for axis, (indices, weights) in filters.items()}
    if len(filters) <= 2 and all(indices.shape[1] == 2 for indices, _ in filters.values()):
        taps: Any = {
            axis: [tuple(pick(table, 1, tap) for table in tables) for tap in (0, 1)]
            for axis, tables in filters.items()
        }
        code().layer = name
        return _blend(y, taps, shape).to(x.dtype)
    code().layer = name
    for axis, tables in filters.items():
        y = _filter_axis(y, axis, *tables)
    return (y if is_float(x.dtype) else y.apply("round").clamp(*extremes(x.dtype))).to(x.dtype)


def _scaled_size(size: Size, scale: Tensor) -> Size:
    if scale.constant is not None and not isinstance(size, int):
        ratio = Fraction(float(scale.constant))
        if ratio.denominator <= 16:
            return size * ratio.numerator // ratio.denominator
    return integer((_real(size) * scale).to(INT64))


def _targets(
    sizes: Shape, scales: Tensor | None, wanted: Tensor | None, policy: str
) -> list[tuple[Size, Tensor]]:
    """Returns the new size and the scale of each axis."""
    if wanted is None or wanted.count == 0:
        require(int(scales is not None and scales.count == len(sizes)), "a scale for each axis")
        assert scales is not None
        factors = [pick(scales, 0, i) for i in range(len(sizes))]
        return [(_scaled_size(n, factor), factor) for n, factor in zip(sizes, factors, strict=True)]
    pairs = list(zip(wanted.sizes(), sizes, strict=True))
    factors = [Tensor.of(1, FLOAT32) if a == b else _real(a) / _real(b) for a, b in pairs]
    ways = {"stretch": None, "not_larger": "minimum", "not_smaller": "maximum"}
    if combiner := one_of("keep_aspect_ratio_policy", policy, ways):
        factor = functools.reduce(lambda a, b: a.apply(combiner, b), factors)
        return [(integer((_real(size) * factor + 0.5).to(INT64)), factor) for size in sizes]
    return [(new, factor) for (new, _), factor in zip(pairs, factors, strict=True)]


@operator("Resize")
def _resize(
    x: Tensor,
    roi: Tensor | None = None,
    scales: Tensor | None = None,
    sizes: Tensor | None = None,
    *,
    mode: str,
    coordinate_transformation_mode: str = "asymmetric",
    nearest_mode: str | None = None,
    cubic_coeff_a: float = -0.75,
    exclude_outside: int = 0,
    extrapolation_value: float = 0,
    antialias: int = 0,
    axes: Sequence[int] = (),
    keep_aspect_ratio_policy: str = "stretch",
    node: Node,
) -> Any:
    if node.opset < 11:
        scales = roi
    chosen = [fixed_axis(axis, x.rank) for axis in axes or range(x.rank)]
    targets = _targets([x.shape[axis] for axis in chosen], scales, sizes, keep_aspect_ratio_policy)
    crops = coordinate_transformation_mode == "tf_crop_and_resize"
    resized: dict[int, _Axis] = {}
    for i, (axis, (new_size, scale)) in enumerate(zip(chosen, targets, strict=True)):
        region: Any = None
        if crops:
            assert roi is not None, "tf_crop_and_resize needs a roi"
            region = tuple(pick(roi.to(FLOAT32), 0, end) for end in (i, len(chosen) + i))
        if crops or scale.constant != 1:
            resized[axis] = _Axis(x.shape[axis], valid_shape([new_size])[0], scale, region)
    if not resized:
        return x
    shape = [resized[i].new_size if i in resized else size for i, size in enumerate(x.shape)]
    # The node's own name is kept for the op that reads the image.
    code().layer = f"{node.name}/taps"
    places = {i: each.coordinates(coordinate_transformation_mode) for i, each in resized.items()}
    if mode == "nearest":
        taps: Any = {i: [(resized[i].nearest(places[i], nearest_mode), None)] for i in resized}
        code().layer = node.name
        y = _blend(x, taps, shape)
    else:
        cubic = one_of("mode", mode, {"linear": None, "bilinear": None, "cubic": cubic_coeff_a})
        options = cubic, antialias, exclude_outside
        filters = {i: _filter(each, places[i], *options) for i, each in resized.items()}
        y = _interpolate(x, filters, shape, node.name)
    for i, each in resized.items() if crops else ():
        outside = (places[i] < 0) | (places[i] > _real(each.size - 1))
        y = along(outside, i, x.rank).choose(extrapolation_value, y)
    return y


@operator("Upsample")
def _upsample(x: Tensor, scales: Tensor | Sequence[float], *, mode: str, node: Node) -> Any:
    factors = scales if isinstance(scales, Tensor) else Tensor.of(scales, FLOAT32)
    return _resize(x, factors, mode=mode, node=replace(node, opset=10))
