"""Turns DETR's results into detections, in float, and compares two models' detections."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from qgraph_export.model import Array, Tensors

# A detection counts from the first score, and may be matched by one from the second.
_CONFIDENT, _CANDIDATE = 0.7, 0.5
_LEAST_OVERLAP = 0.5


@dataclass(frozen=True)
class Detection:
    """A box as centre x, centre y, width and height, with its likeliest class."""

    box: Array
    label: int
    score: float


@dataclass(frozen=True)
class Agreement:
    """How the confident detections of a reference fare in another model."""

    total: int
    found: int
    # Means over those that are found.
    overlap: float
    score_error: float
    # Confident detections that the reference lacks.
    extra: int

    @staticmethod
    def of(actual: Tensors, expected: Tensors) -> "Agreement":
        """Compares the `logits` and `pred_boxes` of the same images."""
        pairs, extra = [], 0
        for ours, theirs in zip(_detect(actual), _detect(expected), strict=True):
            pairs += list(_match(theirs, ours))
            extra += sum(match is None for _, match in _match(ours, theirs))
        found = [(wanted, match) for wanted, match in pairs if match]
        overlap = sum(intersection_over_union(a.box, b.box) for a, b in found)
        score_error = sum(abs(a.score - b.score) for a, b in found)
        count = max(len(found), 1)
        return Agreement(len(pairs), len(found), overlap / count, score_error / count, extra)


def intersection_over_union(first: Array, second: Array) -> float:
    """Returns the area that two boxes have in common, as a share of what they cover."""
    low = np.maximum(first[:2] - first[2:] / 2, second[:2] - second[2:] / 2)
    high = np.minimum(first[:2] + first[2:] / 2, second[:2] + second[2:] / 2)
    common = np.prod(np.maximum(high - low, 0))
    return float(common / (np.prod(first[2:]) + np.prod(second[2:]) - common)) if common else 0.0


def _detect(results: Tensors) -> Iterator[list[Detection]]:
    """Yields each image's candidates, best first. The last class means "no object"."""
    for logits, boxes in zip(results["logits"], results["pred_boxes"], strict=True):
        odds = np.exp(logits - logits.max(-1, keepdims=True))
        scores = (odds / odds.sum(-1, keepdims=True))[:, :-1]
        yield [
            Detection(boxes[query], int(scores[query].argmax()), float(scores[query].max()))
            for query in np.argsort(-scores.max(-1))
            if scores[query].max() >= _CANDIDATE
        ]


def _match(
    wanted: list[Detection], offered: list[Detection]
) -> Iterator[tuple[Detection, Detection | None]]:
    """Gives each confident detection the unused one of its label that overlaps it most."""
    unused = dict(enumerate(offered))
    for detection in (each for each in wanted if each.score >= _CONFIDENT):
        overlaps = [
            (intersection_over_union(detection.box, other.box), index)
            for index, other in unused.items()
            if other.label == detection.label
        ]
        overlap, index = max(overlaps, default=(0.0, 0))
        yield detection, unused.pop(index) if overlap >= _LEAST_OVERLAP else None
