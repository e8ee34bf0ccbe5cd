"""Runs the chosen models side by side, and holds them to their targets."""

import multiprocessing
import os
import statistics
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing.queues import SimpleQueue
from typing import TypeVar

from qgraph_export.errors import UserError

from ..artifacts import why_not_downloadable
from ..context import Context
from ..report import Outcome
from .entries import ENTRIES
from .measurement import FloatResult, measure_float, measure_variants
from .variants import LEAST_MEAN_INTEGER_SHARE, W8A8, Result, Variant

_MOST_DEFAULT_JOBS = 4
_LEAST_FLOAT_SQNR = 60
# PyTorch also counts the few products of constants, which the export folds.
_MOST_MISCOUNT = 0.01
_HEAD = (
    *("Model", "Scheme", "SQNR", "Task's figure", "In integers", "Bits a weight", "Speed-up"),
    *("Widened", "Time to quantize", "Repair"),
)
_FLOAT_HEAD = ("Model", "Weights", "Multiply-adds", "SQNR", "Task's figure")

_Figures = TypeVar("_Figures")


def check(context: Context, outcome: Outcome) -> None:
    """Fails if a model cannot be exported or quantized, or misses a target."""
    options = context.options
    chosen = {}
    for entry in map(ENTRIES.__getitem__, context.select(ENTRIES)):
        variants = [v for v in entry.variants if not options.variant or v.name in options.variant]
        if reason := why_not_downloadable(entry.source):
            outcome.sections.append(f"SKIPPED: {entry.name}: {reason}.")
        elif variants:
            chosen[entry] = variants
    if not chosen and not outcome.sections:
        raise UserError("none of the chosen models has a chosen variant")
    if options.export_only:
        exports = {entry.name: partial(measure_float, entry, context) for entry in chosen}
        report_float(_run_jobs(exports, options.jobs, outcome), outcome)
    else:
        jobs = {e.name: partial(measure_variants, e, each, context) for e, each in chosen.items()}
        report(_run_jobs(jobs, options.jobs, outcome), outcome)


def report(results: Mapping[str, Mapping[Variant, Result | str]], outcome: Outcome) -> None:
    """Adds the table, and a failure for each target that is missed."""
    rows, shares = [], []
    for name, variants in results.items():
        for variant, result in variants.items():
            scheme = f"`{variant.scheme}`{'' if variant.has_samples else ', no samples'}"
            rows.append((name, scheme, *_cells(result)))
            misses = [result] if isinstance(result, str) else variant.misses(result)
            outcome.failures += [f"{name}, {variant.name}: {miss}" for miss in misses]
            if variant == W8A8 and isinstance(result, Result):
                shares.append(result.integer_share)
    outcome.add_table("Default settings, against PyTorch", _HEAD, rows)
    if shares:
        mean = statistics.mean(shares)
        outcome.sections.append(
            f"Under `W8A8`, {mean:.1%} of multiply-adds are in integers, "
            f"on average over {len(shares)} of the {len(ENTRIES)} models."
        )
        outcome.require(
            mean >= LEAST_MEAN_INTEGER_SHARE or len(shares) < len(ENTRIES),
            f"the mean share in integers is below {LEAST_MEAN_INTEGER_SHARE:.0%}",
        )


def report_float(results: Mapping[str, FloatResult], outcome: Outcome) -> None:
    """Adds the table of `--export-only`, and a failure for each export that is not PyTorch's."""
    rows = []
    for name, each in results.items():
        sizes = (f"{each.weights / 1e6:.1f} M", f"{each.multiply_adds / 1e9:.2f} G")
        rows.append((name, *sizes, f"{each.sqnr:.1f} dB", each.figure))
        outcome.require(each.sqnr >= _LEAST_FLOAT_SQNR, f"{name}: float has {each.sqnr:.1f} dB")
        outcome.require(
            abs(each.multiply_adds / each.pytorch_multiply_adds - 1) <= _MOST_MISCOUNT,
            f"{name}: PyTorch counts {each.pytorch_multiply_adds / 1e9:.2f} G multiply-adds",
        )
    outcome.add_table("Float, against PyTorch", _FLOAT_HEAD, rows)


def _cells(result: Result | str) -> Sequence[object]:
    if isinstance(result, str):
        return ["failed", *[""] * (len(_HEAD) - 3)]
    return (
        f"{result.sqnr:.1f} dB",
        result.figure,
        f"{result.integer_share:.1%}",
        f"{result.bits_per_weight:.2f}",
        f"{result.speed_up:.2f}",
        result.widened,
        f"{result.quantize_seconds:.0f} s",
        "" if result.repair_ratio is None else f"{result.repair_ratio:.1f}",
    )


def _run_jobs(
    jobs: Mapping[str, Callable[[], _Figures]], count: int | None, outcome: Outcome
) -> dict[str, _Figures]:
    """Gives each worker CPUs of its own, since idle thread pools spin. A failure ends one job."""
    cpus = sorted(os.sched_getaffinity(0))
    count = max(1, min(count or _MOST_DEFAULT_JOBS, len(cpus), len(jobs)))
    forking = multiprocessing.get_context("fork")
    shares: SimpleQueue[list[int]] = forking.SimpleQueue()
    for index in range(count):
        shares.put(cpus[index::count])
    results = {}
    pool = ProcessPoolExecutor(count, forking, lambda: os.sched_setaffinity(0, shares.get()))
    try:
        for name, future in [(name, pool.submit(job)) for name, job in jobs.items()]:
            try:
                results[name] = future.result()
            except UserError as error:
                outcome.failures.append(f"{name}: {error}")
    finally:
        pool.shutdown(cancel_futures=True)
    return results
