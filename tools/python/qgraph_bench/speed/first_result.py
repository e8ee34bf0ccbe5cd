"""Measures the time and memory from a float model to its first int8 result, beside ONNX Runtime."""

from pathlib import Path
from tempfile import TemporaryDirectory

from ..artifacts import Files, prepare, sample_count, why_not_downloadable
from ..engines import confined
from ..peers.ort import settings as ort_settings
from ..processes import measure_usage, peer_command
from ..report import progress
from ..workloads import WORKLOADS
from .bench import Bench
from .results import OURS, Result, Series, Target

_MODELS = ("resnet18",)
_ROUNDS = 3
_ORT = "ONNX Runtime"
# Rare enough not to take time from the threads that are measured.
_POLL_SECONDS = 0.005


def measure(bench: Bench) -> None:
    """Adds a row of time and one of memory, for each model and number of threads."""
    add = bench.findings.add_section
    times = add("quantize-time", "From float to the first int8 result: time", Target(ratio=2))
    peaks = add("quantize-memory", "From float to the first int8 result: memory", Target(ratio=1))
    bench.findings.add_versions("onnxruntime")
    for workload in map(WORKLOADS.__getitem__, bench.options.model or _MODELS):
        reason: str | None = "it needs no samples"
        if workload.is_static:
            reason = why_not_downloadable(workload.source)
        if reason:
            times.notes.append(f"Skipped {workload.name}: {reason}.")
            continue
        files = prepare(workload, bench.options.data, bench.cache)
        setting = ort_settings.default_static(workload.is_transformer)
        case = f"{workload.name}, {sample_count(files.calibration)} samples"
        for threads in bench.options.threads:
            progress(f"{case}, {threads} thread(s): quantizing")
            with TemporaryDirectory(dir=files.folder) as scratch:
                job = (files, threads, Path(scratch))
                rounds = [
                    (_run_ours(bench.compiler.tools, *job), _run_peer(setting.name, *job))
                    for _ in range(bench.options.rounds or _ROUNDS)
                ]
            for index, (section, unit) in enumerate(((times, "s"), (peaks, "MiB"))):
                series = [
                    Series(OURS, workload.scheme, [ours[index] for ours, _ in rounds]),
                    Series(_ORT, setting.description, [peer[index] for _, peer in rounds]),
                ]
                section.results.append(Result(case, threads, series, unit=unit))


def _run_ours(tools: Path, files: Files, threads: int, scratch: Path) -> tuple[float, float]:
    """Returns the seconds and the MiB of two whole processes."""
    model = scratch / "int8.mlirbc"
    commands = (
        (tools / "quant-opt", files.mlir, files.quantize_flag(), "--emit-bytecode", "-o", model),
        (tools / "quant-run", model, f"--input={files.timed_input}", f"--output={scratch}/y.npz"),
    )
    usages = [measure_usage(confined(each, threads), _POLL_SECONDS) for each in commands]
    return sum(u.wall_seconds for u in usages), max(u.anonymous for u in usages) / 2**20


def _run_peer(setting: str, files: Files, threads: int, scratch: Path) -> tuple[float, float]:
    """Returns them without what Python, its imports and the samples take."""
    words = (files.onnx, scratch / "int8.onnx", setting, files.calibration)
    variable = f"ORT_INTRA_OP_NUM_THREADS={threads}"
    command: list[str | Path] = ["env", variable, *peer_command("ort.quantize"), *words]
    command.append(f"--first-input={files.timed_input}")
    usage = measure_usage(confined(command, threads), _POLL_SECONDS)
    seconds, imported = map(float, usage.output.split()[-2:])
    return seconds, (usage.anonymous - imported - files.calibration.stat().st_size) / 2**20
