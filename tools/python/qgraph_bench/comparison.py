"""Measures one workload in QGraph and in ONNX Runtime."""

import statistics
from pathlib import Path

import numpy as np

from qgraph_export.model import Tensors

from . import metrics, ort_settings
from .artifacts import LARGE_CALIBRATION, Files
from .deployment.measure import measure
from .ort_settings import Setting
from .processes import Command, measure_usage, python_module, run, wall_seconds
from .report import Row, progress
from .timing import median_milliseconds
from .workloads import Workload

FLOAT_TOLERANCE = 1e-4
SQNR_MARGIN_DB = 0.5
LEAST_COSINE = 0.99
LATENCY_RATIO = 1.25
MEMORY_GROWTH = 0.10

_QUANTIZATION_REPEATS = 3
_PROBE_ROUNDS = 4
_PROBE_RUNS = 10
_PROBE_TIE = 1.03


class Comparison:
    """Quantizes once on each side. Every figure of speed and accuracy is of those saved models."""

    def __init__(self, workload: Workload, files: Files, tools: Path) -> None:
        self._workload = workload
        self._files = files
        self._tools = tools
        self._scratch = files.folder / "scratch"
        self._scratch.mkdir(exist_ok=True)
        self._our_int8 = files.folder / "int8.mlir"
        self._progress("quantizing")
        run(self._our_quantizer(files.calibration, self._our_int8))
        self._setting = self._fastest_peer_setting()
        self._peer_int8 = self._peer_model(self._setting)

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

    def latency(self, threads: int, rounds: int, runs: int) -> list[Row]:
        """Times all four models at batch 1."""
        label = "1 thread" if threads == 1 else f"{threads} threads"
        self._progress(f"timing on {label}")
        models = (self._our_int8, self._peer_int8, self._files.mlir, self._files.fused_onnx)
        engines = {model.name: self._engine(model, threads) for model in models}
        int8, peer_int8, f32, peer_f32 = median_milliseconds(engines, rounds, runs).values()
        return [
            Row(
                f"int8 latency, {label}",
                f"{int8:.2f} ms ({int8 / peer_int8:.2f}x)",
                f"{peer_int8:.2f} ms",
                f"≤ {LATENCY_RATIO}x, and < {peer_f32:.2f} ms (its f32)",
                int8 <= LATENCY_RATIO * peer_int8 and int8 < peer_f32,
            ),
            Row(
                f"f32 latency, {label}",
                f"{f32:.2f} ms ({f32 / peer_f32:.2f}x)",
                f"{peer_f32:.2f} ms",
            ),
        ]

    def quantization_time(self) -> list[Row]:
        """Times both quantizers, in turn, from the float file to the int8 file."""
        self._progress("timing the quantizers")
        our_command = self._our_quantizer(self._files.calibration, self._scratch / "int8.mlir")
        peer_command = self._peer_quantizer(self._setting, self._scratch / "int8.onnx")
        pairs = [
            (wall_seconds(our_command), float(run(peer_command).split()[-1]))
            for _ in range(_QUANTIZATION_REPEATS)
        ]
        ours, peer = map(statistics.median, zip(*pairs, strict=True))
        figure = f"Time to quantize, {self._calibration_count()} samples"
        return [Row(figure, f"{ours:.2f} s", f"{peer:.2f} s", f"≤ {peer:.2f} s", ours <= peer)]

    def memory(self) -> list[Row]:
        """Shows whether our quantizer's memory grows with the number of samples."""
        self._progress("measuring memory")
        output = self._scratch / "int8.mlir"
        small, large = (
            measure_usage(self._our_quantizer(samples, output)).anonymous / 2**20
            for samples in (self._files.calibration, self._files.large_calibration)
        )
        growth = large / small - 1
        return [
            Row(
                f"Peak memory to quantize, {self._calibration_count()} samples", f"{small:.0f} MiB"
            ),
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
        run([*self._runner(model), f"--input={self._files.evaluation}", f"--output={output}"])
        with np.load(output) as results:
            return {name: results[name].reshape(expected[name].shape) for name in results}

    def _fastest_peer_setting(self) -> Setting:
        settings = ort_settings.STATIC if self._workload.is_static else ort_settings.DYNAMIC
        for setting in settings:
            run(self._peer_quantizer(setting, self._peer_model(setting)))
        engines = {each.name: self._engine(self._peer_model(each), 1) for each in settings}
        times = median_milliseconds(engines, _PROBE_ROUNDS, _PROBE_RUNS)
        self._progress("ONNX Runtime: " + ", ".join(f"{k} {ms:.2f} ms" for k, ms in times.items()))
        # Noise must not decide a tie in favour of a less accurate setting.
        return next(s for s in settings if times[s.name] <= _PROBE_TIE * min(times.values()))

    def _peer_model(self, setting: Setting) -> Path:
        return self._files.folder / f"{setting.name}.onnx"

    def _our_quantizer(self, samples: Path, output: Path) -> Command:
        options = f"scheme={self._workload.scheme}"
        if self._workload.is_static:
            options += f' calibration="{samples}"'
        return [self._tools / "quant-opt", self._files.mlir, f"--quantize={options}", "-o", output]

    def _peer_quantizer(self, setting: Setting, output: Path) -> Command:
        samples = [self._files.calibration] if self._workload.is_static else []
        return [
            *python_module("ort_quantize"),
            self._files.fused_onnx,
            output,
            setting.name,
            *samples,
        ]

    def _runner(self, model: Path) -> Command:
        if model.suffix == ".onnx":
            return [*python_module("ort_run"), model]
        return [self._tools / "quant-run", model]

    def _engine(self, model: Path, threads: int) -> Command:
        options = [f"--input={self._files.timed_input}", f"--threads={threads}"]
        return [*self._runner(model), *options, "--benchmark-blocks"]

    def _calibration_count(self) -> int:
        return len(next(iter(np.load(self._files.calibration).values())))

    def _progress(self, message: str) -> None:
        progress(f"{self._workload.name}: {message}")
