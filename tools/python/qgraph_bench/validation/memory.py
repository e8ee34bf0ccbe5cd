"""Measures the memory and time to quantize a large model, and the memory to run the result."""

import shutil
from pathlib import Path

from qgraph_export.errors import UserError

from ..chains import Chain, ChainFiles
from ..compiler import Compiler, bind_flag
from ..context import Context
from ..processes import Command, least_cpu_seconds, measure_usage
from ..programs import link, measure_footprint
from ..report import Outcome, progress

_SCHEMES = ("W4A16", "W8A8_DYNAMIC")
_SOURCES = ("bytecode", "safetensors")
_WIDTH = 2048
_GROWTH = 10
_LIMIT_OF_GROWTH = 13
_LIMIT_TO_QUANTIZE = 1.5
_LIMIT_TO_RUN = 1.3


def check(context: Context, outcome: Outcome) -> None:
    """Fails if a peak of memory, or the growth of the time with the layers, is above its limit."""
    schemes = context.select(_SCHEMES)
    layers = context.options.layers
    if layers % _GROWTH:
        raise UserError(f"--layers must be a multiple of {_GROWTH}")
    try:
        progress("generating the models")
        short, long = (_generate(context, count) for count in (layers // _GROWTH, layers))
        _measure_quantizing(context.compiler, schemes, short, long, outcome)
        _measure_running(context, schemes, long, outcome)
    finally:
        shutil.rmtree(context.folder)


def _megabytes(size: float) -> str:
    return f"{size / 1e6:,.0f} MB"


def _bytecode(files: ChainFiles, scheme: str) -> Path:
    return files.folder / f"{scheme}.mlirbc"


def _generate(context: Context, layers: int) -> ChainFiles:
    files = Chain(_WIDTH, layers).write(context.folder / f"layers-{layers}")
    context.compiler.write(files.graph, _bytecode(files, "FLOAT"), bind_flag(files.checkpoint))
    return files


def _quantize_command(compiler: Compiler, files: ChainFiles, scheme: str, source: str) -> Command:
    options = (f"--quantize=scheme={scheme}", "--emit-bytecode", "-o", _bytecode(files, scheme))
    if source == "bytecode":
        return compiler.opt_command(_bytecode(files, "FLOAT"), *options)
    return compiler.opt_command(files.graph, bind_flag(files.checkpoint), *options)


def _measure_quantizing(
    compiler: Compiler, schemes: list[str], short: ChainFiles, long: ChainFiles, outcome: Outcome
) -> None:
    size = long.checkpoint.stat().st_size
    rows = []
    for scheme in schemes:
        for source in _SOURCES:
            title = f"{scheme} from {source}"
            usage = measure_usage(_quantize_command(compiler, long, scheme, source))
            base = least_cpu_seconds(_quantize_command(compiler, short, scheme, source))
            ratio, growth = usage.resident / size, usage.seconds / base
            progress(f"{title}: {ratio:.2f} times the size, {growth:.1f} times as long")
            peaks = (_megabytes(usage.resident), f"{ratio:.2f}", _megabytes(usage.anonymous))
            times = (f"{usage.seconds:.2f} s", f"{base:.2f} s", f"{growth:.1f}")
            rows.append((f"`{scheme}`", source, *peaks, *times))
            outcome.require(
                ratio < _LIMIT_TO_QUANTIZE,
                f"{title}: peaks at {ratio:.2f} times the size, not below {_LIMIT_TO_QUANTIZE}",
            )
            outcome.require(
                growth <= _LIMIT_OF_GROWTH,
                f"{title}: {_GROWTH} times the layers take {growth:.1f} times as long",
            )
    head = ("Scheme", "From", "Peak", "Peak / size", "Anonymous peak")
    head_of_times = ("Time", "A tenth of the layers", "Time / tenth")
    outcome.add_table(f"Quantizing {_megabytes(size)}", (*head, *head_of_times), rows)


def _runner_peak(compiler: Compiler, model: Path, files: ChainFiles) -> int:
    options = (f"--input={files.input}", "--threads=1")
    return measure_usage([*compiler.engine(model), *options]).resident


def _measure_running(
    context: Context, schemes: list[str], files: ChainFiles, outcome: Outcome
) -> None:
    compiler = context.compiler
    empty = Chain(_WIDTH, 0).write(context.folder / "empty")
    footprint = _runner_peak(compiler, empty.graph, empty)
    rows = []
    for scheme in schemes:
        model = _bytecode(files, scheme)
        size = model.stat().st_size
        probe = link("probe", compiler.compile(model, model.with_suffix("")))
        for engine, peak, base in (
            ("Compiled library", measure_footprint(probe, files.input, runs=3).peak_kib * 1024, 0),
            ("`quant-run`", _runner_peak(compiler, model, files), footprint),
        ):
            ratio = (peak - base) / size
            progress(f"{scheme}, {engine}: {ratio:.2f} times the packed size")
            sizes = (_megabytes(size), _megabytes(peak), _megabytes(base) if base else "")
            rows.append((f"`{scheme}`", engine, *sizes, f"{ratio:.2f}"))
            outcome.require(
                ratio < _LIMIT_TO_RUN,
                f"{scheme}, {engine}: {ratio:.2f} times the packed size, not below {_LIMIT_TO_RUN}",
            )
    head = ("Scheme", "Engine", "Packed size", "Peak", "Empty model", "(Peak - empty) / size")
    outcome.add_table("Running it", head, rows)
