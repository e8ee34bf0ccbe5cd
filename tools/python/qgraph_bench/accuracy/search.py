"""Checks the search for mixed precision: its bound, its time and its recipe."""

import time
from pathlib import Path

import numpy as np

from ..report import Outcome
from .scoring import Scorer

_MOST_TIME_RATIO = 10


def check_bound(scorer: Scorer, bound: float, outcome: Outcome) -> None:
    """Scores what `min-sqnr` finds on evaluation samples, which the search never sees."""
    recipe = scorer.folder / f"{scorer.name}-recipe.yaml"
    plain, plain_seconds = _timed(scorer, "plain", "algorithms=none")
    found, seconds = _timed(scorer, "found", f'min-sqnr={bound:g} save-recipe="{recipe}"')
    repeated = scorer.quantize("repeated", f'recipe="{recipe}"')
    results = scorer.results(found)
    sqnr, ratio = scorer.score(results).sqnr, seconds / plain_seconds
    is_reproduced = found.read_bytes() == repeated.read_bytes() or np.array_equal(
        results, scorer.results(repeated)
    )

    def row(label: str, model: Path, figure: float, taken: float) -> tuple[str, ...]:
        share = scorer.coverage(model).int8_share
        return label, f"{figure:.2f} dB", f"{share:.2%}", f"{taken:.1f} s"

    rows = [
        row("`algorithms=none`", plain, scorer.score_ours(plain).sqnr, plain_seconds),
        row(f"`min-sqnr={bound:g}`", found, sqnr, seconds),
    ]
    title = f"The search on {scorer.files.workload.source}, scored on {scorer.count} samples"
    head = ("Settings", "SQNR", "Multiply-adds in int8", "Time to quantize")
    outcome.add_table(title, head, rows)
    verdict = "gives the same" if is_reproduced else "gives other"
    outcome.sections.append(f"It takes {ratio:.1f} times as long. {recipe} {verdict} results.")
    outcome.require(sqnr >= bound, f"{scorer.name}: the search gives {sqnr:.2f} dB, not {bound:g}")
    slow = f"{scorer.name}: the search takes over {_MOST_TIME_RATIO} times a plain calibration"
    outcome.require(ratio <= _MOST_TIME_RATIO, slow)
    outcome.require(is_reproduced, f"{scorer.name}: the recipe does not reproduce the model")


def _timed(scorer: Scorer, label: str, settings: str) -> tuple[Path, float]:
    start = time.perf_counter()
    return scorer.quantize(label, settings), time.perf_counter() - start
