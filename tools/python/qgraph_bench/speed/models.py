"""Times whole int8 models beside ONNX Runtime and OpenVINO."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from qgraph_export.errors import UserError
from qgraph_export.model import Tensors

from .. import machine
from ..artifacts import Files, hash_files, prepare, why_not_downloadable
from ..engines import first
from ..metrics import sqnr
from ..peers.models import openvino_model
from ..peers.ort.choice import fastest_ort_model
from ..report import progress
from ..workloads import FURTHER_MODELS, MAIN_MODELS, WORKLOADS
from .bench import Bench, Engine
from .results import OURS, Section, Target, Work

_TARGET, _AVX2_TARGET = Target(mean=1.2, ratio=1), Target(mean=0.9)
_FURTHER_TARGET = Target(mean=1.3, ratio=1)
_AVX2_NOTE = (
    "ONNX Runtime has no switch that holds it to AVX2, so it is left out. OpenVINO's holds its "
    "products, but not its layer norms and reductions. Its AVX2 kernels add pairs of products in "
    "16 bits, which can saturate; QGraph's sums are exact."
)
# A wrong kernel leaves nothing of the signal. `bench accuracy` measures how much is left.
_LEAST_SQNR = 3


class _TimedFiles(Files):
    """The int8 models that are only timed, in a folder of their own.

    Speed does not depend on the ranges, so they calibrate on the timed batch alone.
    """

    def __init__(self, exported: Files) -> None:
        super().__init__(exported.workload, exported.folder / "speed")
        self.exported, self.mlir = exported, exported.mlir
        self.calibration = self.timed_input = exported.timed_input

    @property
    def onnx(self) -> Path:
        return self.exported.onnx


def measure(bench: Bench) -> None:
    """Adds a row for each model, batch and number of threads."""
    section = bench.findings.add_section("latency", "int8 models", _TARGET)
    _add_rows(bench, section, MAIN_MODELS, bench.options.batch)


def measure_further(bench: Bench) -> None:
    """Adds rows for models of other architectures, at batch 1."""
    section = bench.findings.add_section("further", "Further int8 models", _FURTHER_TARGET)
    _add_rows(bench, section, FURTHER_MODELS, [1])


def measure_avx2(bench: Bench) -> None:
    """Adds the same rows, with every engine held to AVX2."""
    section = bench.findings.add_section("avx2", "int8 models, held to AVX2", _AVX2_TARGET)
    if "avx2" not in machine.features():
        section.notes.append("Skipped: this processor has no AVX2.")
        return
    section.notes.append(_AVX2_NOTE)
    _add_rows(bench, section, MAIN_MODELS, bench.options.batch, avx2=True)


def _add_rows(
    bench: Bench,
    section: Section,
    names: Sequence[str],
    batches: Sequence[int],
    *,
    avx2: bool = False,
) -> None:
    for name in [each for each in bench.options.model or names if each in names]:
        if reason := why_not_downloadable(WORKLOADS[name].source):
            section.notes.append(f"Skipped: {reason}.")
            continue
        for batch in batches:
            workload = replace(WORKLOADS[name], batch=batch)
            files = _TimedFiles(prepare(workload, bench.options.data, bench.cache))
            engines = _engines(bench, files, avx2=avx2)
            work = Work(multiply_adds=int(_reference(files.exported)["multiply_adds"]))
            for threads in bench.options.threads:
                timed = [each.timed(files.timed_input, threads) for each in engines]
                case = f"{name}, batch {batch}"
                section.results.append(bench.compare(case, threads, timed, work, avx2=avx2))


def _engines(bench: Bench, files: _TimedFiles, *, avx2: bool) -> list[Engine]:
    ours = bench.compiler.engine(_our_model(bench, files))
    engines = [Engine(OURS, files.workload.scheme, ours)]
    if not avx2:
        setting, model = fastest_ort_model(files)
        engines.append(Engine("ONNX Runtime", setting.description, model.command))
        bench.findings.add_versions("onnxruntime")
    bench.findings.add_versions("openvino", "nncf")
    return [*engines, Engine("OpenVINO", "NNCF's defaults", openvino_model(files).command)]


def _our_model(bench: Bench, files: _TimedFiles) -> Path:
    """Quantizes and checks the result, whenever a tool has changed."""
    compiler, workload = bench.compiler, files.workload

    def write(path: Path) -> None:
        compiler.write(files.mlir, path, files.quantize_flag())
        result = first(compiler.run(path, files.timed_input))
        expected = _reference(files.exported)["result"]
        decibels = sqnr(result.reshape(expected.shape), expected)
        progress(f"{files.exported.folder.name}: {decibels:.1f} dB against PyTorch")
        if not decibels >= _LEAST_SQNR:
            raise UserError(f"'{path}' does not compute what the float model does")

    tools = hash_files(compiler.tools / tool for tool in ("quant-opt", "quant-run"))
    return files.derive("qgraph/int8.mlirbc", (workload.scheme, tools), write)


def _reference(files: Files) -> Tensors:
    """Returns PyTorch's first result for the timed batch, and the multiply-adds of its products."""

    def write(path: Path) -> None:
        from torch.nn.attention import SDPBackend, sdpa_kernel
        from torch.utils.flop_counter import FlopCounterMode

        model = files.load()
        # The counter does not know the fused attention of a CPU.
        with sdpa_kernel(SDPBackend.MATH), FlopCounterMode(display=False) as counter:
            result = first(model.run(dict(np.load(files.timed_input))))
        np.savez(path, result=result, multiply_adds=counter.get_total_flops() // 2)

    return dict(np.load(files.derive("timed-reference/reference.npz", None, write)))
