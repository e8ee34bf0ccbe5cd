"""Picks images, sentences and windows of tokens from the benchmark's data."""

import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from qgraph_export.errors import UserError
from qgraph_export.images import image_samples
from qgraph_export.model import Array, Model, Tensors
from qgraph_export.text import read_lines, text_samples

_FEWEST_WORDS = 8

_Item = TypeVar("_Item")


def spread(items: Sequence[_Item], count: int) -> list[_Item]:
    """Returns up to `count` items at equal steps."""
    return list(items[:: max(1, len(items) // count)][:count])


def read_sentences(path: Path) -> Iterator[str]:
    """Splits WikiText, whose full stops stand alone, and leaves out headings and fragments."""
    for line in read_lines(path):
        if not line.startswith("="):
            yield from (s for s in re.split(r"(?<= \.) ", line) if len(s.split()) >= _FEWEST_WORDS)


def sentence_samples(model: Model, text: Path, count: int) -> Iterable[Tensors]:
    """Returns sentences from all over a text, padded and masked."""
    return text_samples(spread(list(read_sentences(text)), count), model.tokenizer(), model.inputs)


def image_samples_of(model: Model, images: Sequence[Path]) -> Iterable[Tensors]:
    """Returns images, with the model's own preprocessing."""
    transform = model.image_transform()
    assert transform
    return image_samples(images, transform, model.inputs[0])


def token_windows(path: Path, tokenizer: Any, length: int, count: int) -> Array:
    """Returns batches of one window each, spread evenly over the text."""
    tokens = tokenizer(path.read_text("utf-8"), verbose=False)["input_ids"]
    available = len(tokens) // length
    if count > available:
        raise UserError(f"'{path}' has only {available * length} tokens in whole windows")
    windows = np.array(tokens[: available * length], np.int64).reshape(available, 1, length)
    return windows[np.arange(count) * available // count]


def write_windows(windows: Array, folder: Path) -> Path:
    """Makes a folder of samples for a decoder, and returns it."""
    folder.mkdir(exist_ok=True)
    for index, ids in enumerate(windows):
        np.savez(folder / f"{index}.npz", input_ids=ids, attention_mask=np.ones_like(ids))
    return folder
