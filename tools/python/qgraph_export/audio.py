"""Turns a folder of sound files into samples, through a Transformers feature extractor."""

import sys
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from .errors import UserError, explained
from .model import Array, Tensors
from .shapes import Input
from .sources import as_input, find_files

_SUFFIXES = (".aif", ".aiff", ".flac", ".mp3", ".ogg", ".opus", ".wav")
_DEFAULT_SECONDS = 5


def find_clips(folder: Path) -> list[Path]:
    """Lists the sound files in a folder and below it."""
    return find_files(folder, _SUFFIXES, "sound files")


def read_clip(path: Path, rate: int) -> Array:
    """Returns the mean of a file's channels at `rate` Hz, with full scale at 1."""
    import soundfile
    import soxr

    with explained(f"read the clip '{path}'"), path.open("rb") as stream:
        try:
            frames, own_rate = soundfile.read(stream, dtype="float32", always_2d=True)
        except soundfile.LibsndfileError as error:
            raise ValueError(error.error_string) from error
        if not np.isfinite(frames).all():
            raise ValueError("it holds NaN or an infinity")
        clip = soxr.resample(frames.mean(axis=1), own_rate, rate)
        if not clip.size:
            raise ValueError("it is empty")
    return clip


class FeatureExtractor:
    """The preprocessing that is saved with a speech model. `name` is the input that it feeds."""

    def __init__(self, source: str, name: str) -> None:
        import transformers

        with explained(f"load the feature extractor of '{source}'"):
            self._extractor = transformers.AutoFeatureExtractor.from_pretrained(
                source, trust_remote_code=False
            )
            self.rate: int = self._extractor.sampling_rate
        self.name = name

    def default_input(self) -> Input:
        """Describes the features of a few seconds, or of the extractor's own fixed window."""
        return Input(self.name, self._extract(self._noise(_DEFAULT_SECONDS))[self.name].shape)

    def samples(
        self, paths: Sequence[Path], inputs: Sequence[Input], *, ragged: bool = False
    ) -> Iterator[Tensors]:
        """Pads or cuts each clip to the inputs' length. With `ragged`, a dynamic one stays."""
        target = next(each for each in inputs if each.name == self.name)
        with explained(f"extract features for {target}"):
            axis = self._time_axis(target)
            if ragged and axis in target.dynamic:
                axis = None
            fitting = {} if axis is None else self._fitting(axis, target.sizes[axis])
        cut = 0
        for path in paths:
            clip = read_clip(path, self.rate)
            with explained(f"extract the features of '{path}'"):
                features = self._whole(clip)
                if axis is not None:
                    cut += features[self.name].shape[axis] > target.sizes[axis]
                    features = self._extract(clip, **fitting)
            yield {each.name: _checked(features, each, path) for each in inputs}
        if cut:
            print(f"note: {cut} of {len(paths)} clips were cut to fit {target}", file=sys.stderr)

    def _time_axis(self, target: Input) -> int | None:
        """Returns the axis that grows with the clip, if the extractor has one."""
        short, long = (self._whole(self._noise(seconds))[self.name].shape for seconds in (1, 2))
        if len(short) != len(target.sizes):
            raise UserError(f"the features have {len(short)} axes, but the model takes {target}")
        return next((axis for axis, size in enumerate(short) if size != long[axis]), None)

    def _fitting(self, axis: int, length: int) -> dict[str, Any]:
        """Returns the options that give features of this length; a fixed window needs none.

        Extractors count `max_length` in units of their own, such as samples or unstacked frames.
        """
        clip = self._noise(1)
        unasked = {self._extract(each)[self.name].shape[axis] for each in (clip, self._noise(2))}
        if unasked == {length}:
            return {}

        def options(limit: int) -> dict[str, Any]:
            return {"padding": "max_length", "truncation": True, "max_length": limit}

        def is_enough(limit: int) -> bool:
            return bool(self._extract(clip, **options(limit))[self.name].shape[axis] >= length)

        low = high = length
        while not is_enough(high):
            low, high = high + 1, 2 * high
        return options(bisect_left(range(high), True, low, key=is_enough))

    def _whole(self, clip: Array) -> Tensors:
        return self._extract(clip, padding="longest", truncation=False)

    def _extract(self, clip: Array, **options: Any) -> Tensors:
        return dict(
            self._extractor(
                clip,
                sampling_rate=self.rate,
                return_attention_mask=True,
                return_tensors="np",
                **options,
            )
        )

    def _noise(self, seconds: int) -> Array:
        return np.random.default_rng(0).uniform(-1, 1, seconds * self.rate).astype(np.float32)


def _checked(features: Tensors, target: Input, path: Path) -> Array:
    if target.name not in features:
        raise UserError(f"audio gives {', '.join(features)}, but the model takes {target}")
    return as_input(features[target.name], target, path)
