"""Runs a model with an encoder and a decoder as its users do: from a compiled library."""

import importlib
import sys
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from qgraph_export.environment import PACKAGE_ROOT
from qgraph_export.model import Tensors

from ..compiler import Compiler
from ..processes import run
from ..timing import least_thread_seconds
from .tasks import Run

# Multiply-adds are counted with this many tokens in the decoder, and in an encoder of text.
COUNTED_TOKENS = 16
_ROUNDS = 3


def run_for_counting(model: Any) -> None:
    """Runs Transformers' whole model behind an `EncoderDecoderModel` on `COUNTED_TOKENS`."""
    import torch

    inputs = {"decoder_input_ids": np.ones((1, COUNTED_TOKENS), np.int64)}
    for each in model.inputs:
        shape = [COUNTED_TOKENS if i in each.dynamic else n for i, n in enumerate(each.sizes)]
        inputs[each.name] = np.ones(shape, each.dtype)
    with torch.no_grad():
        model.encoder.module.inner.model(**{k: torch.from_numpy(v) for k, v in inputs.items()})


def expected_results(model: Any, samples: Iterable[Tensors]) -> Iterator[Tensors]:
    """Yields the tokens that Transformers generates, and the logits after all but the last."""
    for sample in samples:
        tokens = model.generate(sample)
        ids = tokens[:, :-1]
        inputs = model.encode(sample) | model.initial_state()
        results = model.decoder.reference(
            {"input_ids": ids, "attention_mask": np.ones_like(ids), **inputs}
        )
        yield {"tokens": tokens, "logits": results["logits"]}


def run_library(compiler: Compiler, model: Path, source: str, inputs: Path, expected: Path) -> Run:
    """Generates for each sample, and also takes the logits along Transformers' tokens."""
    import transformers

    library = _load(compiler, model, source)
    tokenizer = transformers.AutoTokenizer.from_pretrained(source)
    decode = partial(tokenizer.decode, skip_special_tokens=True)
    wanted = _read(expected)
    texts, logits = [], []
    for sample, theirs in zip(_read(inputs), wanted, strict=True):
        texts.append(decode(list(library.generate(sample))))
        library.decoder.length = 0
        logits.append(library.decoder.feed(theirs["tokens"][0, :-1]).copy())
    ours = {"logits": np.concatenate(logits)}
    exact = {"logits": np.concatenate([each["logits"][0] for each in wanted])}
    return Run(source, {}, ours, exact, (texts, [decode(each["tokens"][0]) for each in wanted]))


def sequence_seconds(
    compiler: Compiler, models: Sequence[Path], source: str, inputs: Path, expected: Path
) -> list[float]:
    """Times the first sample on one thread: the encoder, and a step for each expected token."""
    sample, tokens = _read(inputs)[0], _read(expected)[0]["tokens"][0, :-1]

    def generate(library: Any) -> None:
        library.encode(sample)
        for token in tokens:
            library.decoder.feed([token])

    works = [partial(generate, _load(compiler, model, source)) for model in models]
    return least_thread_seconds(works, _ROUNDS)


def _read(folder: Path) -> list[Tensors]:
    return [dict(np.load(path)) for path in sorted(folder.iterdir())]


def _load(compiler: Compiler, model: Path, source: str) -> Any:
    """Compiles the model beside it, once, and opens it with the example of the docs."""
    folder = model.with_suffix(".lm")
    if not folder.exists():
        run([compiler.tools / "quant-compile", model, "--name=lm", "--cpu=native", "-o", folder])
    sys.path.append(str(PACKAGE_ROOT.parents[1] / "docs" / "examples"))
    return importlib.import_module("encode_decode").EncoderDecoder(folder, source, threads=1)
