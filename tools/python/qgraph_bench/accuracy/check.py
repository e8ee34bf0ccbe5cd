"""Runs the chosen parts on the chosen models."""

from .. import artifacts
from ..context import Context
from ..report import Outcome
from ..workloads import MAIN_MODELS, WORKLOADS
from . import algorithms, comparison, search
from .scoring import Scorer

_DEFAULT_PARTS = ("peers", "latency")


def check(context: Context, outcome: Outcome) -> None:
    """Fails if a chosen part misses a target."""
    parts = context.options.part or _DEFAULT_PARTS
    names = context.select(MAIN_MODELS)
    if "peers" in parts or "latency" in parts:
        comparison.compare(_scorers(context, names, outcome), "latency" in parts, outcome)
    if "algorithms" in parts:
        algorithms.tabulate(context, _scorers(context, names, outcome), outcome)
    if "search" in parts:
        for scorer in _scorers(context, list(context.models or ["vit"]), outcome):
            search.check_bound(scorer, context.options.min_sqnr, outcome)
    if "decoder" in parts:
        from . import decoder

        decoder.compare(context, outcome)


def _scorers(context: Context, names: list[str], outcome: Outcome) -> list[Scorer]:
    scorers = []
    for workload in map(WORKLOADS.__getitem__, names):
        if reason := artifacts.why_not_downloadable(workload.source):
            outcome.sections.append(f"SKIPPED: {workload.name}: {reason}.")
        else:
            files = artifacts.prepare(workload, context.data, context.cache)
            limit = context.options.samples or workload.scored
            scorers.append(Scorer(context.compiler, context.folder, files, limit))
    return scorers
