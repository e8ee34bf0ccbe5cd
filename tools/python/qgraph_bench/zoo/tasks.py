"""What each kind of model is fed, and the figure that its users care about."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from qgraph_export.model import Array, Model, Tensors

from .. import metrics
from ..validation.detections import Agreement
from . import samples

# A ruined encoder can keep the decoder talking. The clips need half of this.
_MOST_TOKENS = 32
_IMAGE = (1, 3, 224, 224)


@dataclass(frozen=True)
class Run:
    """The evaluation samples of a model, and our results and PyTorch's for them."""

    source: str
    inputs: Tensors
    actual: Tensors
    expected: Tensors
    # What we and PyTorch generate, if the model has an encoder and a decoder.
    texts: tuple[list[str], list[str]] = ([], [])

    def unmasked(self, name: str) -> tuple[Array, Array]:
        """Returns both sides' output, without masked positions if it has a row for each token."""
        actual, expected = self.actual[name], self.expected[name]
        mask = self.inputs.get("attention_mask")
        if mask is None or expected.shape[:-1] != mask.shape or mask.all():
            return actual, expected
        return actual[mask != 0], expected[mask != 0]

    def worst_sqnr(self) -> float:
        """Returns the lowest SQNR of any output, or NaN if one has that."""
        return float(np.min([metrics.sqnr(*self.unmasked(name)) for name in self.expected]))


@dataclass(frozen=True)
class Figure:
    """A task's own figure, as the table shows it."""

    text: str
    perplexity_ratio: float | None = None


@dataclass(frozen=True)
class Task:
    """`read` takes a number of samples from the `calibration` or `evaluation` part of the data."""

    read: Callable[[Model, Path, str, int], Iterable[Tensors]]
    score: Callable[[Run], Figure]
    shape: tuple[int, ...]
    calibration: int
    evaluation: int


def _top1(run: Run) -> Figure:
    agreement = metrics.top1_agreement(*run.unmasked(next(iter(run.expected))))
    return Figure(f"top-1 agreement {agreement:.1%}")


def _image_cosine(run: Run) -> Figure:
    actual, expected = (each[:, np.newaxis] for each in run.unmasked("pooler_output"))
    return Figure(f"cosine {metrics.embedding_cosine(actual, expected, np.ones((1, 1))):.4f}")


def _text_cosine(run: Run) -> Figure:
    actual, expected = (side["last_hidden_state"] for side in (run.actual, run.expected))
    cosine = metrics.embedding_cosine(actual, expected, run.inputs["attention_mask"])
    return Figure(f"cosine {cosine:.4f}")


def _boxes(run: Run) -> Figure:
    boxes = Agreement.of(run.actual, run.expected)
    found = f"{boxes.found} of {boxes.total} boxes, {boxes.extra} extra"
    return Figure(f"{found}, IoU {boxes.overlap:.3f}")


def _perplexity(run: Run) -> Figure:
    ids = run.inputs["input_ids"]
    ours, theirs = (metrics.perplexity(side["logits"], ids) for side in (run.actual, run.expected))
    return Figure(f"perplexity {ours:.1f}, {ours / theirs:.3f} of float's", ours / theirs)


def _word_errors(actual: list[str], expected: list[str]) -> Figure:
    errors = sum(map(metrics.word_errors, actual, expected))
    return Figure(f"{errors} word errors in {sum(len(metrics.words(each)) for each in expected)}")


def _ctc_word_errors(run: Run) -> Figure:
    import transformers

    tokenizer = transformers.AutoTokenizer.from_pretrained(run.source)
    return _word_errors(*(tokenizer.batch_decode(e.argmax(-1)) for e in run.unmasked("logits")))


def _generated_word_errors(run: Run) -> Figure:
    return Figure(f"{_word_errors(*run.texts).text}, {_top1(run).text}")


def _decoded_word_errors(run: Run) -> Figure:
    """PyTorch's float decoder transcribes both encoders' states."""
    import torch
    import transformers

    # Whisper's `generate` warns of its own arguments.
    transformers.logging.set_verbosity_error()
    model = transformers.AutoModelForSpeechSeq2Seq.from_pretrained(run.source, dtype=torch.float32)
    tokenizer = transformers.AutoTokenizer.from_pretrained(run.source)

    def transcribe(states: Array) -> list[str]:
        encoded = transformers.modeling_outputs.BaseModelOutput(torch.from_numpy(states))
        ids = model.generate(encoder_outputs=encoded, language="en", max_new_tokens=_MOST_TOKENS)
        return list(tokenizer.batch_decode(ids, skip_special_tokens=True))

    return _word_errors(*map(transcribe, run.unmasked("last_hidden_state")))


CLASSES = Task(samples.images, _top1, _IMAGE, calibration=16, evaluation=50)
IMAGE_EMBEDDING = Task(samples.images, _image_cosine, _IMAGE, calibration=16, evaluation=16)
DETECTIONS = Task(samples.images, _boxes, (), calibration=16, evaluation=16)
CTC_TRANSCRIPT = Task(samples.clips, _ctc_word_errors, (1, 64000), calibration=8, evaluation=8)
DECODED_TRANSCRIPT = Task(samples.clips, _decoded_word_errors, (), calibration=4, evaluation=4)
GENERATED_TRANSCRIPT = Task(samples.clips, _generated_word_errors, (), calibration=4, evaluation=8)
TRANSLATION = Task(samples.translations, _generated_word_errors, (), calibration=16, evaluation=16)
TEXT_EMBEDDING = Task(samples.sentences, _text_cosine, (1, 64), calibration=32, evaluation=32)
TOKEN_CLASSES = Task(samples.sentences, _top1, (1, 64), calibration=16, evaluation=16)
NEXT_TOKEN = Task(samples.windows, _perplexity, (1, 128), calibration=8, evaluation=8)
