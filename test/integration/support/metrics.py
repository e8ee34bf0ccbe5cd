"""Measures of how far results are from their reference."""

from collections.abc import Sequence

import numpy as np


def sqnr(actual: np.ndarray, expected: np.ndarray) -> float:
    """In dB. Results that are all zeros agree, with 100 dB."""
    signal = np.square(expected, dtype="d").sum() + 1e-20
    noise = np.square(np.subtract(actual, expected, dtype="d")).sum() + 1e-30
    return 10 * np.log10(signal / noise)


def total_sqnr(actual: Sequence[np.ndarray], expected: Sequence[np.ndarray]) -> float:
    """Of all the flattened results of a model together."""
    return sqnr(np.concatenate(actual), np.concatenate(expected))


def softmax(x: np.ndarray) -> np.ndarray:
    weights = np.exp(x.astype("d") - x.max(-1, keepdims=True))
    return weights / weights.sum(-1, keepdims=True)


def divergence(actual: np.ndarray, expected: np.ndarray) -> float:
    """The mean KL divergence between rows of logits."""
    p = softmax(expected)
    return np.mean(np.sum(p * np.log(p / softmax(actual)), -1))


def assert_close(actual: Sequence[np.ndarray], expected: Sequence[np.ndarray], what: str) -> None:
    """Holds each result to the six digits that mlir-runner prints."""
    for ours, theirs in zip(actual, expected, strict=True):
        tolerance = 3e-5 * np.abs(theirs).max(initial=0)
        np.testing.assert_allclose(ours, theirs, rtol=0, atol=tolerance, err_msg=what)
