"""Makes a model's samples from the `calibration` or the `evaluation` part of the data."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np

from qgraph_export.audio import find_clips
from qgraph_export.images import find_images
from qgraph_export.model import Model, Tensors
from qgraph_export.text import text_samples

from ..corpora import image_samples_of, read_sentences, sentence_samples, spread, token_windows
from ..workloads import CLIPS, IMAGES, TEXT

_MOST_WORDS = 16


def data_files(data: Path) -> list[Path]:
    """Returns every file that samples are taken from."""
    return [
        *(path for name in CLIPS for path in find_clips(data / name)),
        *(path for name in IMAGES for path in find_images(data / name)),
        *(data / name for name in TEXT),
    ]


def clips(model: Model, data: Path, part: str, count: int) -> Iterable[Tensors]:
    """Returns speech, through the model's own feature extractor."""
    return model.audio_samples(spread(find_clips(data / getattr(CLIPS, part)), count))


def images(model: Model, data: Path, part: str, count: int) -> Iterable[Tensors]:
    """Returns images, with the model's own preprocessing."""
    return image_samples_of(model, spread(find_images(data / getattr(IMAGES, part)), count))


def sentences(model: Model, data: Path, part: str, count: int) -> Iterable[Tensors]:
    """Returns sentences, which are padded and masked."""
    return sentence_samples(model, data / getattr(TEXT, part), count)


def translations(model: Model, data: Path, part: str, count: int) -> Iterable[Tensors]:
    """Returns requests to translate short sentences, each of its own length."""
    short = [e for e in read_sentences(data / getattr(TEXT, part)) if len(e.split()) <= _MOST_WORDS]
    chosen = [f"translate English to German: {each}" for each in spread(short, count)]
    return text_samples(chosen, model.tokenizer(), model.inputs, ragged=True)


def windows(model: Model, data: Path, part: str, count: int) -> Iterable[Tensors]:
    """Returns stretches of running text that fill the input."""
    length = model.inputs[0].sizes[1]
    chosen = token_windows(data / getattr(TEXT, part), model.tokenizer(), length, count)
    return [{"input_ids": ids, "attention_mask": np.ones_like(ids)} for ids in chosen]
