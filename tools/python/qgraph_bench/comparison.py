"""Measures one workload beside ONNX Runtime: accuracy, float speed, memory and deployment."""

import os
import statistics
from pathlib import Path

import numpy as np

from qgraph_export.model import Tensors

from . import metrics
from .artifacts import LARGE_CALIBRATION, Files, sample_count
from .deployment.measure import measure
from .ort_choice import fastest_ort_model
from .processes import Command, measure_usage, python_module, run
from .report import Row, progress
from .timing import Plan, block_milliseconds

FLOAT_TOLERANCE = 1e-4
SQNR_MARGIN_DB = 0.5
LEAST_COSINE = 0.99
MEMORY_GROWTH = 0.10


class Comparison:
    """Quantizes once on each side. Every int8 figure is of those saved models."""

    def __init__(self, files: Files, tools: Path) -> None:
        self._workload = files.workload
        self._files = files
        self._tools = tools
        self._scratch = files.folder / "scratch"
        self._scratch.mkdir(exist_ok=True)
        self._our_int8 = files.folder / "int8.mlir"
        self._progress("quantizing")
        run(self._our_quantizer(files.calibration, self._our_int8))
        self._setting, peer = fastest_ort_model(files)
        self._peer_int8 = peer.path

    def models(self) -> list[Row]:
        """Says which models are compared."""
        return [Row("int8 settings", self._workload.scheme, self._setting.description)]

    def accuracy(self) -> list[Row]:
        """Compares the float and the int8 models with PyTorch."""
        self._progress("measuring accuracy")
        expected = dict(np.load(self._files.expected))
        name, reference = next(iter(expected.items()))
        ours, peer = (self._evaluate(m, expected)[name] for m in (self._our_int8, self._peer_int8))
        rows = [self._float_error(expected)]
        if self._workload.is_text:
            mask = np.load(self._files.evaluation)["attention_mask"]
            cosine, peer_cosine = (
                metrics.embedding_cosine(x, reference, mask) for x in (ours, peer)
            )
            figure = f"Mean cosine to float, {len(reference)} sentences"
            target, met = f"≥ {LEAST_COSINE}", cosine >= LEAST_COSINE
            return [*rows, Row(figure, f"{cosine:.4f}", f"{peer_cosine:.4f}", target, met)]
        sqnr, peer_sqnr = (metrics.sqnr(x, reference) for x in (ours, peer))
        least = peer_sqnr - SQNR_MARGIN_DB
        top1, peer_top1 = (metrics.top1_agreement(x, reference) for x in (ours, peer))
        return [
            *rows,
            self._int8_layers(),
            Row(
                f"Logit SQNR, {len(reference)} images",
                f"{sqnr:.2f} dB",
                f"{peer_sqnr:.2f} dB",
                f"≥ {least:.2f} dB",
                sqnr >= least,
            ),
            Row("Top-1 agreement with float", f"{top1:.2%}", f"{peer_top1:.2%}"),
        ]

    def float_latency(self, threads: int, plan: Plan) -> Row:
        """Times the float models at batch 1."""
        label = "1 thread" if threads == 1 else f"{threads} threads"
        self._progress(f"timing on {label}")
        options = (f"--input={self._files.timed_input}", "--benchmark-blocks")
        models = (self._files.mlir, self._files.fused_onnx)
        engines = {model.name: [*self._runner(model, threads), *options] for model in models}
        ours, peer = map(statistics.median, block_milliseconds(engines, plan).values())
        return Row(f"f32 latency, {label}", f"{ours:.2f} ms ({ours / peer:.2f}x)", f"{peer:.2f} ms")

    def memory(self) -> list[Row]:
        """Shows whether our quantizer's memory grows with the number of samples."""
        self._progress("measuring memory")
        output = self._scratch / "int8.mlir"
        small, large = (
            measure_usage(self._our_quantizer(samples, output)).anonymous / 2**20
            for samples in (self._files.calibration, self._files.large_calibration)
        )
        count = sample_count(self._files.calibration)
        growth = large / small - 1
        return [
            Row(f"Peak memory to quantize, {count} samples", f"{small:.0f} MiB"),
            Row(
                f"Peak memory to quantize, {LARGE_CALIBRATION:,} samples",
                f"{large:.0f} MiB ({growth:+.1%})",
                target=f"≤ {MEMORY_GROWTH:+.0%}",
                met=growth <= MEMORY_GROWTH,
            ),
        ]

    def deployment(self) -> list[Row]:
        """Loads and runs what quant-compile makes of our int8 model."""
        self._progress("measuring the compiled model")
        sample, folder = self._files.timed_input, self._scratch / "deploy"
        return measure(self._tools, self._our_int8, self._peer_int8, sample, folder)

    def _float_error(self, expected: Tensors) -> Row:
        ours, peer = (
            # Unlike max(), np.max() lets no NaN pass.
            float(np.max([metrics.relative_error(results[k], expected[k]) for k in results]))
            for results in (
                self._evaluate(m, expected) for m in (self._files.mlir, self._files.fused_onnx)
            )
        )
        figure = "f32 error against PyTorch, of the largest output"
        target = f"≤ {FLOAT_TOLERANCE:.0e}"
        return Row(figure, f"{ours:.1e}", f"{peer:.1e}", target, ours <= FLOAT_TOLERANCE)

    def _int8_layers(self) -> Row:
        elide = [
            "--mlir-elide-elementsattrs-if-larger=8",
            "--mlir-elide-resource-strings-if-larger=8",
        ]
        fused = run([self._tools / "quant-opt", self._our_int8, "--quant-fuse", *elide])
        count = metrics.LayerCount.of(fused)
        return Row(
            "Convolutions and linear layers in int8",
            f"{count.int8} of {count.total}",
            target="all",
            met=0 < count.int8 == count.total,
        )

    def _evaluate(self, model: Path, expected: Tensors) -> Tensors:
        output = self._scratch / "results.npz"
        runner = self._runner(model, len(os.sched_getaffinity(0)))
        run([*runner, f"--input={self._files.evaluation}", f"--output={output}"])
        with np.load(output) as results:
            return {name: results[name].reshape(expected[name].shape) for name in results}

    def _our_quantizer(self, samples: Path, output: Path) -> Command:
        options = f"scheme={self._workload.scheme}"
        if self._workload.is_static:
            options += f' calibration="{samples}"'
        return [self._tools / "quant-opt", self._files.mlir, f"--quantize={options}", "-o", output]

    def _runner(self, model: Path, threads: int) -> Command:
        tool = python_module("ort_run") if model.suffix == ".onnx" else [self._tools / "quant-run"]
        return [*tool, model, f"--threads={threads}"]

    def _progress(self, message: str) -> None:
        progress(f"{self._workload.name}: {message}")
