"""Measures the decoder's perplexity on windows of text, in QGraph and in PyTorch."""

import math
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers

from qgraph_export.model import Array

from .. import metrics
from ..context import Context
from ..corpora import token_windows, write_windows
from ..deployment import library
from ..graphs import language_model
from ..workloads import TEXT

WINDOW = 512

# Gives the logits of one window of tokens.
Predictor = Callable[[Array], Array]


class Decoder:
    """The decoder, and the windows that hold the number of tokens that the user chose."""

    def __init__(self, context: Context, window: int = WINDOW) -> None:
        torch.set_num_threads(1)
        torch.set_grad_enabled(False)
        self._context = context
        self._window = window
        self.graph = language_model(context.cache, window, all_logits=True)
        self.module: Any = transformers.AutoModelForCausalLM.from_pretrained(
            self.graph.checkpoint, dtype=torch.float32
        )
        self._tokenizer = transformers.AutoTokenizer.from_pretrained(self.graph.checkpoint)
        self.windows = self._windows(TEXT.evaluation, math.ceil(context.options.tokens / window))

    def calibration_windows(self, count: int) -> Array:
        """Returns windows of a text that is never scored."""
        return self._windows(TEXT.calibration, count)

    def write_calibration(self, windows: Array) -> Path:
        """Returns a folder of samples for quant-opt."""
        return write_windows(windows, self._context.folder / "calibration")

    @contextmanager
    def compiled(self, settings: str) -> Iterator[Predictor]:
        """Runs the library that these settings of `--quantize` give."""
        # A process loads the library at one path only once.
        folder = Path(tempfile.mkdtemp(dir=self._context.folder)) / "library"
        with library.load(self.graph.compile(self._context.compiler, settings, folder)) as ours:
            yield lambda ids: ours.run([ids, np.ones_like(ids)])
        shutil.rmtree(folder)

    def pytorch(self, ids: Array) -> Array:
        """Runs `module`, with whatever weights it now has."""
        return self.module(torch.from_numpy(ids), use_cache=False).logits.numpy()

    def perplexity(self, predict: Predictor) -> float:
        """Scores every token but the first of each window."""
        return metrics.perplexity((predict(ids)[0] for ids in self.windows), self.windows[:, 0])

    def _windows(self, name: str, count: int) -> Array:
        return token_windows(self._context.data / name, self._tokenizer, self._window, count)
