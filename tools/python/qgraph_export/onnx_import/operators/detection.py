"""The operators of object detectors."""

import functools
from typing import Any

from ...linalg.control import repeat, repeat_over, repeat_while
from ...linalg.elements import BOOL, FLOAT32, INT64
from ...linalg.scalars import Scalar
from ...linalg.sizes import Size, at_least, clamp
from ...linalg.sorting import sorted_positions
from ...linalg.tensors import Shape, Tensor, empty, generate
from ...linalg.views import conform, narrow, reshape
from ..registry import integer, one_of, operator
from .sampling import linear_taps, sample


def _overlap(boxes: Tensor, image: Size, pair: Shape, has_centres: int) -> Scalar:
    """The intersection over the union."""

    def ends(box: Size, axis: int) -> list[Scalar]:
        a, b = boxes.at(image, box, axis), boxes.at(image, box, axis + 2)
        if has_centres:
            return [a - b / 2, a + b / 2]
        return [a.apply("minimum", b), a.apply("maximum", b)]

    lengths = []
    for axis in (0, 1):
        (a, b), (c, d) = (ends(box, axis) for box in pair)
        shared = (b.apply("minimum", d) - a.apply("maximum", c)).apply("maximum", 0)
        lengths.append((b - a, d - c, shared))
    first, second, shared = (x * y for x, y in zip(lengths[0], lengths[1], strict=True))
    return shared / (first + second - shared)


@operator("NonMaxSuppression")
def _non_max_suppression(
    boxes: Tensor,
    scores: Tensor,
    limit: Tensor | None = None,
    overlap: Tensor | None = None,
    least_score: Tensor | None = None,
    *,
    center_point_box: int,
) -> Tensor:
    images, classes, count = scores.shape
    boxes, rows = conform(boxes, [images, count, 4]), reshape(scores, [images * classes, count])
    most = clamp(0 if limit is None else integer(limit), 0, count)
    largest = Scalar.of(0, FLOAT32) if overlap is None else reshape(overlap, []).at()
    order = sorted_positions(rows, count, descending=True)

    def one_class(at: Shape, start: Scalar, chosen: Tensor) -> list[Any]:
        row = at[0] * classes + at[1]

        def goes_on(place: Scalar, end: Scalar, _: Tensor) -> Scalar:
            return (place < count) & (end - start < most)

        def step(place: Scalar, end: Scalar, chosen: Tensor) -> list[Any]:
            box = order.at(row, place.size()).size()
            is_kept = Scalar.of(True, BOOL)
            if least_score is not None:
                is_kept = rows.at(row, box) > reshape(least_score, []).at()

            def compare(i: Size, is_kept: Scalar) -> list[Scalar]:
                pair = box, chosen.at(start.size() + i, 2).size()
                return [is_kept & ~(_overlap(boxes, at[0], pair, center_point_box) > largest)]

            (is_kept,) = repeat(is_kept.choose(end - start, 0).size(), [is_kept], compare)
            # The next box overwrites one that is not kept.
            for column, index in enumerate([*at, box]):
                chosen = chosen.updated(index, end.size(), column)
            return [place + 1, end + is_kept.to(INT64), chosen]

        return repeat_while([Scalar.of(0), start, chosen], goes_on, step)[1:]

    state: list[Any] = [Scalar.of(0), empty([images * classes * most, 3], INT64)]
    total, chosen = repeat_over([images, classes], state, one_class)
    return narrow(chosen, 0, 0, at_least(total.size(), 0))


@operator("RoiAlign", widens=True)
def _roi_align(
    x: Tensor,
    regions: Tensor,
    images: Tensor,
    *,
    mode: str,
    output_height: int,
    output_width: int,
    sampling_ratio: int,
    spatial_scale: float,
    coordinate_transformation_mode: str = "output_half_pixel",
) -> Tensor:
    averages = one_of("mode", mode, {"avg": True, "max": False})
    ways = {"half_pixel": 0.5, "output_half_pixel": 0}
    shift = one_of("coordinate_transformation_mode", coordinate_transformation_mode, ways)
    bins = output_height, output_width
    regions = conform(regions, [images.shape[0], 4]) * spatial_scale - shift

    def element(at: Shape, image: Scalar) -> Scalar:
        starts, steps, counts = [], [], []
        for axis in (0, 1):
            start = regions.at(at[0], 1 - axis)
            length = regions.at(at[0], 3 - axis) - start
            width = (length if shift else length.apply("maximum", 1)) / bins[axis]
            count = sampling_ratio or width.apply("ceil").clamp(0, 2**20).size()
            starts.append(start + width * at[2 + axis])
            steps.append(width / count)
            counts.append(at_least(count, 0))

        def step(offsets: Shape, total: Scalar) -> list[Scalar]:
            inside, taps = Scalar.of(True, BOOL), []
            for start, gap, offset, size in zip(starts, steps, offsets, x.shape[2:], strict=True):
                place = start + (Scalar.of(offset, x.dtype) + 0.5) * gap
                inside &= (place >= -1) & (place <= size)
                taps.append(linear_taps(place.clamp(0, size - 1)))
            leading = image.size(), at[1]
            if averages:
                return [total + inside.choose(sample(x, leading, taps), 0)]
            terms = [sample(x, leading, [[a], [b]]) for a in taps[0] for b in taps[1]]
            value = functools.reduce(lambda a, b: a.apply("maximum", b), terms)
            return [total.apply("maximum", inside.choose(value, 0))]

        (total,) = repeat_over(counts, [Scalar.of(0 if averages else float("-inf"), x.dtype)], step)
        samples = Scalar.of(counts[0] * counts[1], x.dtype)
        return samples.equals(0).choose(0, total / samples if averages else total)

    return generate([images.shape[0], x.shape[1], *bins], element, (images, [0]))
