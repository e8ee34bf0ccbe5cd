"""Quantizes one model in each of its variants, and scores and times the results."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from qgraph_export.errors import UserError

from ..accuracy.coverage import measure
from ..accuracy.graph_readers import read_mlir
from ..context import Context
from ..engines import timed
from ..processes import Usage, measure_usage
from ..report import progress
from ..timing import least_milliseconds
from .entries import Entry
from .exports import Export, prepare
from .generation import COUNTED_TOKENS, run_library, sequence_seconds
from .tasks import Run
from .variants import Result, Variant

_WIDENED = re.compile(r"widened (\d+) of \d+ layers")
_POLL_SECONDS = 0.05
_ROUNDS = 3
# A block of runs has about this many multiply-adds, or is one run.
_BLOCK_MULTIPLY_ADDS = 5 * 10**9


@dataclass(frozen=True)
class FloatResult:
    """How our float model compares with PyTorch."""

    sqnr: float
    figure: str
    weights: int
    multiply_adds: int
    pytorch_multiply_adds: int


def measure_float(entry: Entry, context: Context) -> FloatResult:
    """Exports a model unless it is cached, and runs it as it is."""
    export = prepare(entry, context)
    model = _link_float(entry, export, context)
    run = _run(entry, export, model, context)
    ours = measure(read_mlir(context.compiler, model, dynamic_size=COUNTED_TOKENS)).multiply_adds
    counts = export.counts
    figure = entry.task.score(run).text
    return FloatResult(run.worst_sqnr(), figure, counts.weights, ours, counts.multiply_adds)


def measure_variants(
    entry: Entry, variants: Sequence[Variant], context: Context
) -> dict[Variant, Result | str]:
    """Returns each variant's figures, or the message of the tool that failed."""
    export = prepare(entry, context)
    results: dict[Variant, Result | str] = {}
    scored = {}
    for variant in variants:
        label = f"{entry.name}-{variant.name}"
        model = context.folder / f"{label}.mlirbc"
        try:
            usage = _quantize(export, variant, model, context)
            run = _run(entry, export, model, context)
        except UserError as error:
            results[variant] = str(error)
            progress(f"{label}: failed")
            continue
        sqnr, figure = run.worst_sqnr(), entry.task.score(run)
        progress(f"{label}: {sqnr:.1f} dB, {figure.text}")
        scored[variant] = (model, usage, sqnr, figure)
    speed_ups = _speed_ups(entry, export, [model for model, *_ in scored.values()], context)
    for variant, (model, usage, sqnr, figure) in scored.items():
        nodes = read_mlir(context.compiler, model, int16_as_int8=True, dynamic_size=COUNTED_TOKENS)
        widened = _WIDENED.search(usage.output)
        results[variant] = Result(
            sqnr=sqnr,
            figure=figure.text,
            perplexity_ratio=figure.perplexity_ratio,
            integer_share=measure(nodes).int8_share,
            bits_per_weight=8 * model.stat().st_size / export.counts.weights,
            speed_up=speed_ups[model],
            widened=int(widened[1]) if widened else 0,
            quantize_seconds=usage.seconds,
            repair_ratio=_repair_ratio(export, variant, model, usage, context) if widened else None,
        )
    return {variant: results[variant] for variant in variants}


def _link_float(entry: Entry, export: Export, context: Context) -> Path:
    """A library is written beside its model, and does not belong in the cache."""
    model = context.folder / f"{entry.name}-float.mlirbc"
    model.unlink(missing_ok=True)
    model.symlink_to(export.model)
    return model


def _quantize(
    export: Export, variant: Variant, model: Path, context: Context, more: str = ""
) -> Usage:
    """Writes the model, and beside it what `--quantize` said."""
    flag = f"--quantize=scheme={variant.scheme}{more}"
    if variant.has_samples:
        flag += f' calibration="{export.calibration}"'
    command = context.compiler.opt_command(export.model, flag, "--emit-bytecode", "-o", model)
    usage = measure_usage(command, _POLL_SECONDS)
    model.with_suffix(".log").write_text(usage.output)
    return usage


def _repair_ratio(
    export: Export, variant: Variant, repaired: Path, usage: Usage, context: Context
) -> float:
    model = repaired.with_stem(f"{repaired.stem}-unrepaired")
    unrepaired, plain = (
        _quantize(export, variant, model, context, more).seconds
        for more in (" repair=false", " algorithms=none")
    )
    model.unlink()
    return (usage.seconds - unrepaired) / plain


def _run(entry: Entry, export: Export, model: Path, context: Context) -> Run:
    samples, expected = export.evaluation, export.expected
    if entry.cache:
        return run_library(context.compiler, model, entry.source, samples, expected)
    actual = context.compiler.run(model, samples)
    return Run(entry.source, dict(np.load(samples)), actual, dict(np.load(expected)))


def _speed_ups(
    entry: Entry, export: Export, models: Sequence[Path], context: Context
) -> dict[Path, float]:
    """Times the first sample on one thread, in processor time, which other jobs hardly affect."""
    if not models:
        return {}
    compiler, samples = context.compiler, export.evaluation
    if entry.cache:
        paths = [_link_float(entry, export, context), *models]
        times = sequence_seconds(compiler, paths, entry.source, samples, export.expected)
    else:
        engines = {str(m): timed(compiler.engine(m), samples, 1) for m in (export.model, *models)}
        runs = max(1, _BLOCK_MULTIPLY_ADDS // export.counts.multiply_adds)
        times = list(least_milliseconds(engines, _ROUNDS, runs, threads=1).values())
    unquantized, *others = times
    return {model: unquantized / time for model, time in zip(models, others, strict=True)}
