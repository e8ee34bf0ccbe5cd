"""Operators that read an image at coordinates from another tensor."""

import functools
import itertools
from collections.abc import Sequence
from typing import Any

from ...linalg.code import require
from ...linalg.elements import BOOL, is_float
from ...linalg.reductions import contract
from ...linalg.scalars import Scalar
from ...linalg.sizes import Size, less, product
from ...linalg.tensors import Shape, Tensor, generate
from ...linalg.views import conform, reshape
from ..registry import MICROSOFT, one_of, operator
from ..windows import Window
from .convolutions import add_bias, find_slides
from .resize import cubic_weight

# A whole coordinate, and its weight.
Tap = tuple[Scalar, Any]


def linear_taps(place: Scalar) -> list[Tap]:
    """The two neighbours of a coordinate."""
    below = place.apply("floor")
    return [(below, 1 - (place - below)), (below + 1, place - below)]


def _cubic_taps(place: Scalar) -> list[Tap]:
    taps = [place.apply("floor") + offset for offset in (-1, 0, 1, 2)]
    return [(tap, cubic_weight(abs(tap - place), -0.75)) for tap in taps]


def sample(x: Tensor, leading: Shape, taps: Sequence[Sequence[Tap]]) -> Scalar:
    """Sums over every choice of a tap for each of the last axes. Beyond them `x` is 0."""
    terms = []
    for choice in itertools.product(*taps):
        inside, indices = Scalar.of(True, BOOL), []
        for (place, _), size in zip(choice, x.shape[len(leading) :], strict=True):
            fits = (place >= 0) & (place < size)
            inside &= fits
            indices.append(fits.choose(place, 0).size())
        term = inside.choose(x.at(*leading, *indices), 0)
        for _, weight in choice:
            term = term if weight is None else term * weight
        terms.append(term)
    return functools.reduce(Scalar.__add__, terms)


def _reflect(place: Scalar, size: Size, align_corners: int) -> Scalar:
    margin = 0 if align_corners else 0.5
    width = Scalar.of(size - 1 if align_corners else size, place.dtype)
    folded = abs(place + margin).apply("remainder", width * 2)
    return width.equals(0).choose(0, folded.apply("minimum", width * 2 - folded) - margin)


@operator("GridSample", f"{MICROSOFT}GridSample", widens=True)
def _grid_sample(
    x: Tensor,
    grid: Tensor,
    *,
    mode: str = "linear",
    padding_mode: str = "zeros",
    align_corners: int = 0,
) -> Tensor:
    ways: dict[str, Any] = {"nearest": lambda place: [(place.apply("round"), None)]}
    ways |= dict.fromkeys(("linear", "bilinear"), linear_taps)
    ways |= dict.fromkeys(("cubic", "bicubic"), _cubic_taps)
    find_taps, rank = one_of("mode", mode, ways), x.rank - 2
    one_of("padding_mode", padding_mode, dict.fromkeys(("zeros", "border", "reflection")))
    require(int(is_float(x.dtype) or mode == "nearest"), "floats to interpolate")
    require(less(0, product(x.shape[2:])), "an image that is not empty")
    grid = conform(grid, [x.shape[0], *grid.shape[1 : rank + 1], rank])

    def padded(place: Scalar, weight: Any, size: Size) -> Tap:
        if padding_mode == "reflection":
            place = _reflect(place, size, align_corners)
        place = place if padding_mode == "zeros" else place.clamp(0, size - 1)
        return place, None if weight is None else weight.to(x.dtype)

    def element(at: Shape) -> Scalar:
        taps = []
        for axis, size in enumerate(x.shape[2:]):
            unit = grid.at(at[0], *at[2:], rank - 1 - axis) + 1
            place = unit / 2 * (size - 1) if align_corners else (unit * size - 1) / 2
            taps.append([padded(tap, weight, size) for tap, weight in find_taps(place)])
        return sample(x, at[:2], taps)

    return generate([*x.shape[:2], *grid.shape[1:-1]], element)


@operator("DeformConv", widens=True)
def _deformable_convolution(
    x: Tensor,
    weight: Tensor,
    offsets: Tensor,
    bias: Tensor | None = None,
    mask: Tensor | None = None,
    *,
    group: int,
    offset_group: int,
    window: Window,
) -> Tensor:
    """Samples the patches, and multiplies them with the weight."""
    slides = find_slides(x, weight, window)
    batch, channels = x.shape[:2]
    rank, kernel, counts = len(slides), weight.shape[2:], [each.count for each in slides]
    offsets = conform(offsets, [batch, offset_group * product(kernel) * rank, *counts])
    if mask is not None:
        mask = conform(mask, [batch, offset_group * product(kernel), *counts])

    def element(at: Shape) -> Scalar:
        place, tap = at[2 + rank :], at[1] // (channels // offset_group)
        for index, size in zip(at[2:], kernel, strict=False):
            tap = tap * size + index
        places = [
            offsets.at(at[0], tap * rank + i, *place) + each.source(place[i], at[2 + i])
            for i, each in enumerate(slides)
        ]
        value = sample(x, at[:2], [linear_taps(each) for each in places])
        return value if mask is None else value * mask.at(at[0], tap, *place)

    patches = generate([batch, channels, *kernel, *counts], element)
    depth = product(weight.shape[1:])
    patches = reshape(patches, [batch, group, depth, product(counts)])
    rows = reshape(weight, [group, weight.shape[0] // group, depth])
    y = contract(patches, "ngkp", rows, "gmk", "ngmp")
    return add_bias(reshape(y, [batch, weight.shape[0], *counts]), bias)
