"""Decides whether a result of the export equals the source's."""

from dataclasses import dataclass

import numpy as np

from .model import Array, is_float, storable

# On their examples, pretrained models in f32 have up to a tenth of this.
TOLERANCE = 1e-3
# How many times the source's own movement under rounding noise an error may be.
_NOISE_MARGIN = 3


@dataclass(frozen=True)
class Error:
    """The largest and the root-mean-square error of a result's elements, each from 0 to 1."""

    largest: float = 0.0
    typical: float = 0.0

    def is_within(self, tolerance: float, noise: "Error | None" = None) -> bool:
        """Whether this is the tolerance at most, beyond what the `noise` explains."""
        noise = noise or Error()
        return (
            self.largest <= tolerance + _NOISE_MARGIN * noise.largest
            and self.typical <= tolerance + _NOISE_MARGIN * noise.typical
        )


def tolerance_for(precision: float) -> float:
    """Returns the error that a result may always have, in a model whose ops have `precision`."""
    return max(TOLERANCE, 4 * precision)


def measure(got: Array, expected: Array) -> Error:
    """Compares two arrays of one shape."""
    errors = _element_errors(got, expected)
    if not errors.size:
        return Error()
    return Error(float(errors.max()), float(np.sqrt(np.mean(np.square(errors)))))


def describe_form(got: Array, expected: Array) -> str | None:
    """Says how the shapes or types differ, if they do. A float may have any width."""
    if got.shape != expected.shape:
        return f"has shape {list(got.shape)} instead of {list(expected.shape)}"
    if got.dtype != expected.dtype and not (_holds_floats(got) and _holds_floats(expected)):
        return f"has type {got.dtype} instead of {expected.dtype}"
    return None


def describe_values(got: Array, expected: Array) -> str:
    """Shows the element that differs most."""
    place = np.unravel_index(np.argmax(_element_errors(got, expected)), got.shape)
    where = f" at {list(map(int, place))}" if place else ""
    digits = ".7g" if _holds_floats(expected) else ""
    return f"is {got[place].item():{digits}} instead of {expected[place].item():{digits}}{where}"


def _holds_floats(array: Array) -> bool:
    return is_float(array.dtype.name)


def _element_errors(got: Array, expected: Array) -> Array:
    """|x - y| / (|y| + median |y|), up to 1. Unlike a mean, the median ignores a mask's -1e38."""
    if not _holds_floats(expected):
        return (got != expected).astype(np.float32)
    stored = storable(got), storable(expected)
    got, expected = (x.astype(np.promote_types(x.dtype, np.float32), copy=False) for x in stored)
    sizes = np.abs(expected)
    telling = sizes[(sizes > 0) & np.isfinite(sizes)]
    median = np.median(telling) if telling.size else np.finfo(np.float32).eps / TOLERANCE
    with np.errstate(all="ignore"):
        errors = np.fmin(np.abs(got - expected) / (sizes + median), 1)
    return np.where((got == expected) | (np.isnan(got) & np.isnan(expected)), 0, errors)
