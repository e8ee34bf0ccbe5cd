"""Compares results. Arrays hold a sample in each row of their leading axis."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from qgraph_export.model import Array

_KERNEL = re.compile(r"\bqkernel\.(?:conv2d|linear)\b")
_UNFUSED = re.compile(r"\blinalg\.(?:\w*conv_\w+|\w*matmul\w*|\w*matvec|\w*vecmat|contract)\b")


def relative_error(actual: Array, expected: Array) -> float:
    """Returns the largest error as a fraction of the largest expected value."""
    return float(np.abs(actual - expected).max() / np.abs(expected).max())


def sqnr(actual: Array, expected: Array) -> float:
    """Returns the ratio of signal to noise over all samples together, in decibels."""
    signal = expected.astype(np.float64)
    with np.errstate(divide="ignore"):
        return float(10 * np.log10(np.sum(signal**2) / np.sum((actual - signal) ** 2)))


def top1_agreement(actual: Array, expected: Array) -> float:
    """Returns the fraction of samples in which both pick the same class."""
    return float(np.mean(actual.argmax(-1) == expected.argmax(-1)))


def embedding_cosine(actual: Array, expected: Array, mask: Array) -> float:
    """Returns the mean cosine of sentence embeddings, each the mean of its unmasked tokens."""
    left, right = ((states * mask[..., None]).sum(1) for states in (actual, expected))
    norms = np.linalg.norm(left, axis=1) * np.linalg.norm(right, axis=1)
    return float(np.mean((left * right).sum(1) / norms))


def perplexity(logits: Iterable[Array], windows: Array) -> float:
    """Scores every token but the first of each window, by the logits of the token before it."""
    losses = []
    for rows, ids in zip(logits, windows, strict=True):
        shifted = rows[:-1] - rows[:-1].max(-1, keepdims=True)
        totals = np.exp(shifted).sum(-1, dtype=np.float64)
        losses.append(np.log(totals) - shifted[np.arange(len(shifted)), ids[1:]])
    return float(np.exp(np.mean(losses)))


def words(transcript: str) -> list[str]:
    """Splits a transcript, without its letter case and punctuation."""
    return re.findall(r"[\w']+", transcript.casefold())


def word_errors(actual: str, expected: str) -> int:
    """Returns the fewest words to replace, drop or add to make two transcripts equal."""
    wanted = words(expected)
    # Levenshtein's distances from the words so far to each prefix of `wanted`.
    row = list(range(len(wanted) + 1))
    for word in words(actual):
        above, row = row, [row[0] + 1]
        for index, other in enumerate(wanted):
            row.append(min(above[index] + (word != other), above[index + 1] + 1, row[-1] + 1))
    return row[-1]


@dataclass(frozen=True)
class LayerCount:
    """The convolutions and linear layers in the kernel form of a model."""

    int8: int
    total: int

    @staticmethod
    def of(kernel_form: str) -> "LayerCount":
        """Counts as int8 each kernel op with an i8 weight, and as float those left in linalg."""
        kernels = [line for line in kernel_form.splitlines() if _KERNEL.search(line)]
        int8 = sum("xi8>" in line for line in kernels)
        return LayerCount(int8, len(kernels) + len(_UNFUSED.findall(kernel_form)))
