"""Measures one workload beside ONNX Runtime: accuracy, float speed, memory and deployment."""

import statistics
from pathlib import Path

import numpy as np

from . import metrics
from .accuracy.scoring import Scorer
from .artifacts import LARGE_CALIBRATION, Files, sample_count
from .compiler import WITHOUT_WEIGHTS, Compiler
from .engines import evaluate, timed
from .peers.ort.choice import fastest_ort_model
from .processes import Command, measure_usage, peer_command, run
from .programs import link, measure_footprint
from .report import Row, counted, progress
from .timing import Plan, block_milliseconds

FLOAT_TOLERANCE = 1e-4
SQNR_MARGIN_DB = 0.5
LEAST_COSINE = 0.99
MEMORY_GROWTH = 0.10
DEPLOYED_MEMORY_RATIO = 0.5

_PROCESSES, _RUNS = 9, 10


class Comparison:
    """Quantizes once on each side. Every int8 figure is of those saved models."""

    def __init__(self, files: Files, compiler: Compiler) -> None:
        self._workload, self._files, self._compiler = files.workload, files, compiler
        self._scratch = files.folder / "scratch"
        self._scratch.mkdir(exist_ok=True)
        self._our_int8 = files.folder / "int8.mlir"
        self._progress("quantizing")
        run(self._our_quantizer(files.calibration, self._our_int8))
        setting, self._peer_int8 = fastest_ort_model(files)
        self.settings = Row("int8 settings", self._workload.scheme, setting.description)

    def accuracy(self) -> list[Row]:
        """Compares the float and the int8 models with PyTorch."""
        self._progress("measuring accuracy")
        count = sample_count(self._files.evaluation)
        scorer = Scorer(self._compiler, self._scratch, self._files, count)
        ours, peer = scorer.score_ours(self._our_int8), scorer.score_peer(self._peer_int8)
        rows = [self._float_error()]
        if self._workload.is_text:
            figure = f"Mean cosine to float, {count} sentences"
            target, met = f"≥ {LEAST_COSINE}", ours.agreement >= LEAST_COSINE
            cosines = (f"{ours.agreement:.4f}", f"{peer.agreement:.4f}")
            return [*rows, Row(figure, *cosines, target, met)]
        least = peer.sqnr - SQNR_MARGIN_DB
        decibels = (f"{ours.sqnr:.2f} dB", f"{peer.sqnr:.2f} dB", f"≥ {least:.2f} dB")
        return [
            *rows,
            self._int8_layers(),
            Row(f"Logit SQNR, {count} images", *decibels, ours.sqnr >= least),
            Row("Top-1 agreement with float", f"{ours.agreement:.2%}", f"{peer.agreement:.2%}"),
        ]

    def float_latency(self, threads: int, plan: Plan) -> Row:
        """Times the float models at batch 1."""
        label = counted(threads, "thread")
        self._progress(f"timing on {label}")
        sample, commands = self._files.timed_input, self._float_engines()
        engines = {name: timed(each, sample, threads) for name, each in commands.items()}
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
        """Loads and runs the compiled model in fresh processes, which both sides start in turn."""
        self._progress("measuring the compiled model")
        sample = self._files.timed_input
        probe = link("probe", self._compiler.compile(self._our_int8, self._scratch / "deploy"))
        peer = [*peer_command("ort.probe"), self._peer_int8.path, sample, str(_RUNS)]
        ours, theirs = [], []
        for _ in range(_PROCESSES):
            ours.append(measure_footprint(probe, sample, _RUNS))
            theirs.append(map(float, run(peer).split()))
        load, peak, _ = map(statistics.median, zip(*ours, strict=True))
        peer_load, peer_peak = map(statistics.median, zip(*theirs, strict=True))
        allocations = int(max(each.allocations for each in ours))
        return [
            Row(
                "Time to load the compiled model",
                f"{load:.1f} ms ({load / peer_load:.2f}x)",
                f"{peer_load:.1f} ms",
                "≤ 1x",
                load <= peer_load,
            ),
            Row(
                "Peak memory to load and run it",
                f"{peak / 1024:.1f} MiB ({peak / peer_peak:.2f}x)",
                f"{peer_peak / 1024:.1f} MiB",
                f"≤ {DEPLOYED_MEMORY_RATIO}x",
                peak <= DEPLOYED_MEMORY_RATIO * peer_peak,
            ),
            Row("Allocations after its first run", str(allocations), "", "0", allocations == 0),
        ]

    def _float_error(self) -> Row:
        samples = self._files.evaluation
        expected = dict(np.load(self._files.expected_of(samples)))

        def largest_error(engine: Command) -> float:
            errors = [
                metrics.relative_error(result.reshape(expected[name].shape), expected[name])
                for name, result in evaluate(engine, samples).items()
            ]
            # Unlike max(), np.max() lets no NaN pass.
            return float(np.max(errors))

        ours, peer = map(largest_error, self._float_engines().values())
        figure = "f32 error against PyTorch, of the largest output"
        target = f"≤ {FLOAT_TOLERANCE:.0e}"
        return Row(figure, f"{ours:.1e}", f"{peer:.1e}", target, ours <= FLOAT_TOLERANCE)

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

    def _our_quantizer(self, samples: Path, output: Path) -> Command:
        flag = self._files.quantize_flag(samples)
        return [self._compiler.tools / "quant-opt", self._files.mlir, flag, "-o", output]

    def _progress(self, message: str) -> None:
        progress(f"{self._workload.name}: {message}")
