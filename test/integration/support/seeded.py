"""Random numbers that are the same in every run."""

import sys

import numpy as np

random = np.random.default_rng(0)


def normal(*shape: int) -> np.ndarray:
    return random.normal(size=shape).astype("f")


def seeds_from_arguments() -> range:
    """The seeds of a program that is called as `PROGRAM FIRST_SEED COUNT`."""
    first, count = map(int, sys.argv[1:])
    assert count > 0
    return range(first, first + count)
