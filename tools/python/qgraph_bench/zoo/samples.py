"""Makes a model's samples from the `calibration` or the `evaluation` part of the data."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np

from qgraph_export.audio import find_clips
from qgraph_export.images import find_images, image_samples
from qgraph_export.model import Model, Tensors
from qgraph_export.text import text_samples

from ..corpora import read_sentences, spread, token_windows
from ..workloads import (
    CALIBRATION_CLIPS,
    CALIBRATION_IMAGES,
    CALIBRATION_TEXT,
    EVALUATION_CLIPS,
    EVALUATION_IMAGES,
    EVALUATION_TEXT,
)

_MOST_WORDS = 16
_CLIPS = {"calibration": CALIBRATION_CLIPS, "evaluation": EVALUATION_CLIPS}
_IMAGES = {"calibration": CALIBRATION_IMAGES, "evaluation": EVALUATION_IMAGES}
_TEXT = {"calibration": CALIBRATION_TEXT, "evaluation": EVALUATION_TEXT}


def data_files(data: Path) -> list[Path]:
    """Returns every file that samples are taken from."""
    return [
        *(path for name in _CLIPS.values() for path in find_clips(data / name)),
        *(path for name in _IMAGES.values() for path in find_images(data / name)),
        *(data / name for name in _TEXT.values()),
    ]


def clips(model: Model, data: Path, part: str, count: int) -> Iterable[Tensors]:
    """Returns speech, through the model's own feature extractor."""
    return model.audio_samples(spread(find_clips(data / _CLIPS[part]), count))


def images(model: Model, data: Path, part: str, count: int) -> Iterable[Tensors]:
    """Returns images, with the model's own preprocessing."""
    transform = model.image_transform()
    assert transform
    chosen = spread(find_images(data / _IMAGES[part]), count)
    return image_samples(chosen, transform, model.inputs[0])


def sentences(model: Model, data: Path, part: str, count: int) -> Iterable[Tensors]:
    """Returns sentences, which are padded and masked."""
    chosen = spread(list(read_sentences(data / _TEXT[part])), count)
    return text_samples(chosen, model.tokenizer(), model.inputs)


def translations(model: Model, data: Path, part: str, count: int) -> Iterable[Tensors]:
    """Returns requests to translate short sentences, each of its own length."""
    short = [e for e in read_sentences(data / _TEXT[part]) if len(e.split()) <= _MOST_WORDS]
    chosen = [f"translate English to German: {each}" for each in spread(short, count)]
    return text_samples(chosen, model.tokenizer(), model.inputs, ragged=True)


def windows(model: Model, data: Path, part: str, count: int) -> Iterable[Tensors]:
    """Returns stretches of running text that fill the input."""
    length = model.inputs[0].sizes[1]
    chosen = token_windows(data / _TEXT[part], model.tokenizer(), length, count)
    return [{"input_ids": ids, "attention_mask": np.ones_like(ids)} for ids in chosen]
