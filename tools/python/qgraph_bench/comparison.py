"""Measures one workload beside ONNX Runtime: accuracy, float speed, memory and deployment."""

import statistics
from pathlib import Path

import numpy as np

from qgraph_export.model import Tensors

from . import metrics
from .artifacts import LARGE_CALIBRATION, Files, sample_count
from .compiler import WITHOUT_WEIGHTS, Compiler
from .deployment.measure import measure
from .engines import evaluate, timed
from .peers.ort.choice import fastest_ort_model
from .processes import Command, measure_usage, peer_command, run
from .report import Row, counted, progress
from .timing import Plan, block_milliseconds

FLOAT_TOLERANCE = 1e-4
SQNR_MARGIN_DB = 0.5
LEAST_COSINE = 0.99
MEMORY_GROWTH = 0.10


class Comparison:
    """Quantizes once on each side. Every int8 figure is of those saved models."""

    def __init__(self, files: Files, compiler: Compiler) -> None:
        self._workload, self._files, self._compiler = files.workload, files, compiler
        self._scratch = files.folder / "scratch"
        self._scratch.mkdir(exist_ok=True)
        self._our_int8 = files.folder / "int8.mlir"
        self._progress("quantizing")
        run(self._our_quantizer(files.calibration, self._our_int8))
        self._setting, self._peer_int8 = fastest_ort_model(files)

    def models(self) -> list[Row]:
        """Says which models are compared."""
        return [Row("int8 settings", self._workload.scheme, self._setting.description)]

    def accuracy(self) -> list[Row]:
        """Compares the float and the int8 models with PyTorch."""
        self._progress("measuring accuracy")
        expected = dict(np.load(self._files.expected_of(self._files.evaluation)))
        name, reference = next(iter(expected.items()))
        engines = (self._compiler.engine(self._our_int8), self._peer_int8.command)
        ours, peer = (self._evaluate(engine, expected)[name] for engine in engines)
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
        label = counted(threads, "thread")
        self._progress(f"timing on {label}")
        sample = self._files.timed_input
        engines = {
            name: timed(each, sample, threads) for name, each in self._float_engines().items()
        }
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
        return measure(self._compiler, self._our_int8, self._peer_int8.path, sample, folder)

    def _float_error(self, expected: Tensors) -> Row:
        sides = (self._evaluate(engine, expected) for engine in self._float_engines().values())
        # Unlike max(), np.max() lets no NaN pass.
        ours, peer = (np.max([metrics.relative_error(x[k], expected[k]) for k in x]) for x in sides)
        figure = "f32 error against PyTorch, of the largest output"
        target = f"≤ {FLOAT_TOLERANCE:.0e}"
        return Row(figure, f"{ours:.1e}", f"{peer:.1e}", target, bool(ours <= FLOAT_TOLERANCE))

    def _int8_layers(self) -> Row:
        fused = self._compiler.opt(self._our_int8, "--quant-fuse", *WITHOUT_WEIGHTS)
        count = metrics.LayerCount.of(fused)
        return Row(
            "Convolutions and linear layers in int8",
            f"{count.int8} of {count.total}",
            target="all",
            met=0 < count.int8 == count.total,
        )

    def _float_engines(self) -> dict[str, Command]:
        peer = [*peer_command("ort.run"), self._files.fused_onnx]
        return {"ours": self._compiler.engine(self._files.mlir), "peer": peer}

    def _evaluate(self, engine: Command, expected: Tensors) -> Tensors:
        results = evaluate(engine, self._files.evaluation)
        return {name: each.reshape(expected[name].shape) for name, each in results.items()}

    def _our_quantizer(self, samples: Path, output: Path) -> Command:
        flag = self._files.quantize_flag(samples)
        return [self._compiler.tools / "quant-opt", self._files.mlir, flag, "-o", output]

    def _progress(self, message: str) -> None:
        progress(f"{self._workload.name}: {message}")
