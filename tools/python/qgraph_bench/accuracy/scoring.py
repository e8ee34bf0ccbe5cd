"""Quantizes one workload with QGraph, and scores any side's model against PyTorch's float."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from qgraph_export.model import Array

from .. import metrics
from ..artifacts import Files, sample_count
from ..compiler import Compiler
from ..engines import evaluate, first
from ..peers.models import PeerModel
from ..report import progress
from .coverage import Coverage, measure
from .graph_readers import read_mlir


@dataclass(frozen=True)
class Score:
    """How close the first output is to float."""

    sqnr: float
    # Top-1 agreement, or for a text encoder the mean cosine of its sentence embeddings.
    agreement: float


@dataclass(frozen=True)
class Scorer:
    """Scores on the first `limit` evaluation samples."""

    compiler: Compiler
    # Where our quantized models go.
    folder: Path
    files: Files
    limit: int

    @property
    def name(self) -> str:
        """The workload's name."""
        return self.files.workload.name

    @property
    def samples(self) -> Path:
        """The samples that are scored."""
        return self.files.head(self.files.evaluation, self.limit)

    @property
    def count(self) -> int:
        """Their number."""
        return sample_count(self.samples)

    def quantize(self, label: str, settings: str, calibration: Path | None = None) -> Path:
        """Returns the model that `--quantize` makes with these settings."""
        progress(f"{self.name}: {settings}")
        flag = f'--quantize={settings} calibration="{calibration or self.files.calibration}"'
        output = self.folder / f"{self.name}-{label}.mlirbc"
        return self.compiler.write(self.files.mlir, output, flag)

    def results(self, model: Path) -> Array:
        """Returns the first output of one of our models."""
        return first(self.compiler.run(model, self.samples))

    def coverage(self, model: Path) -> Coverage:
        """Returns what one of our models computes in int8."""
        return measure(read_mlir(self.compiler, model))

    def score_ours(self, model: Path) -> Score:
        """Runs and scores one of our models."""
        return self.score(self.results(model))

    def score_peer(self, model: PeerModel) -> Score:
        """Scores a peer's model, whose results are kept in that model's folder."""

        def write(path: Path) -> None:
            np.savez(path, **evaluate(model.command, self.samples))

        folder = f"{model.path.parent.name}/results-{self.count}{'-exact' * model.is_exact}"
        return self.score(first(np.load(self.files.derive(f"{folder}/results.npz", None, write))))

    def score(self, results: Array) -> Score:
        """Compares a first output with PyTorch's. Padding tokens do not count."""
        files = self.files
        # One file serves every smaller number of samples.
        samples = files.head(files.evaluation, max(self.limit, files.workload.scored))
        expected = first(np.load(files.expected_of(samples)))[: self.count]
        actual = results.reshape(expected.shape)
        if not files.workload.is_text:
            return Score(metrics.sqnr(actual, expected), metrics.top1_agreement(actual, expected))
        mask = np.load(self.samples)["attention_mask"]
        return Score(
            metrics.sqnr(actual[mask != 0], expected[mask != 0]),
            metrics.embedding_cosine(actual, expected, mask),
        )
