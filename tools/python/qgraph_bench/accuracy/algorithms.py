"""Tabulates what each algorithm gains alone, and what the default gains."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from ..artifacts import sample_count
from ..context import Context
from ..report import Outcome
from .scoring import Scorer

_GENERAL = ("clip", "gptq", "bias-correction")
_ALGORITHMS = ("equalize", "smoothquant", "awq", *_GENERAL)
_LEAST_GAIN_DB = 0.1


@dataclass(frozen=True)
class _Case:
    model: str
    scheme: str
    # The one rescaling algorithm that can apply.
    rescaling: str
    # The most samples that are calibrated on, and that are scored.
    calibration: int = 100
    scored: int = 100


_CASES = (
    _Case("resnet18", "W8A8", "equalize"),
    _Case("resnet18", "A8W4", "equalize"),
    _Case("resnet50", "W8A8", "equalize", calibration=50, scored=50),
    _Case("mobilenet", "W8A8", "equalize"),
    _Case("vit", "W8A8", "smoothquant", calibration=16, scored=25),
    _Case("minilm", "W8A8", "smoothquant", calibration=200),
    _Case("minilm", "W4A16", "awq", calibration=200),
)


def tabulate(context: Context, scorers: Sequence[Scorer], outcome: Outcome) -> None:
    """Requires that each algorithm gains on some model, unless only some models were chosen."""
    rows = []
    gains: dict[str, list[float]] = {name: [] for name in (*_ALGORITHMS, "default")}
    by_name = {scorer.name: scorer for scorer in scorers}
    for case in (each for each in _CASES if each.model in by_name):
        scorer = replace(by_name[case.model], limit=context.options.samples or case.scored)
        calibration = scorer.files.head(scorer.files.calibration, case.calibration)
        figures = {}
        for name in ("none", case.rescaling, *_GENERAL, "default"):
            settings = f"scheme={case.scheme}" + f" algorithms={name}" * (name != "default")
            model = scorer.quantize("algorithm", settings, calibration)
            figures[name] = scorer.score_ours(model).sqnr
        plain = figures.pop("none")
        for name, sqnr in figures.items():
            gains[name].append(sqnr - plain)
        cells = [f"{figures[name] - plain:+.2f}" if name in figures else "" for name in gains]
        counts = f"{sample_count(calibration)} / {scorer.count}"
        rows.append((case.model, f"`{case.scheme}`", counts, f"{plain:.2f} dB", *cells))
    head = ("Model", "Scheme", "Calibrated / scored", "`none`", *(f"`{n}`" for n in _ALGORITHMS))
    outcome.add_table("What each algorithm gains, in dB of SQNR", (*head, "Default"), rows)
    if scorers and not context.models:
        for name in _ALGORITHMS:
            helps = any(gain >= _LEAST_GAIN_DB for gain in gains[name])
            outcome.require(helps, f"{name} gains {_LEAST_GAIN_DB} dB on no model")
