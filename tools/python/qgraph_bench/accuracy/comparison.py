"""Compares QGraph's default W8A8 with that of ONNX Runtime, NNCF and torchao."""

import json
import statistics
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, replace
from importlib.metadata import version
from pathlib import Path

from .. import machine
from ..artifacts import cached_file, sample_count
from ..engines import timed
from ..peers import models as peer_models
from ..peers.models import PeerModel
from ..peers.ort import settings as ort_settings
from ..processes import Command
from ..report import Outcome, progress
from ..timing import median_milliseconds
from . import coverage, graph_readers
from .coverage import Coverage, Node
from .scoring import Score, Scorer

_LEAST_MEAN_LEAD_DB = 1.0
# Shares that differ by less count as equal.
_SHARE_TIE = 1e-6
_ROUNDS = 4
_RUNS = 5
_SATURATION_NOTE = (
    "Without VNNI, the peers' fastest kernels saturate. ONNX Runtime therefore runs its exact "
    "ones, and torchao runs uncompiled."
)


@dataclass(frozen=True)
class _Side:
    name: str
    # What runs the model that was scored.
    command: Command
    score: Score
    coverage: Coverage
    # A dynamic scheme is shown, but is no target for a static one.
    is_static: bool = True


def compare(scorers: Sequence[Scorer], is_timed: bool, outcome: Outcome) -> None:
    """Requires the best peer's SQNR and share of int8 on each model, and a lead on average."""
    leads = []
    if machine.saturates_bytes():
        outcome.sections.append(_SATURATION_NOTE)
    for scorer in scorers:
        peers, ours = _peers(scorer), _ours(scorer)
        static = [peer for peer in peers if peer.is_static]
        _add_figures(scorer, [ours, *peers], is_timed, outcome)
        _add_edges(scorer, ours, static, outcome)
        totals = {side.coverage.multiply_adds for side in (ours, *peers)}
        outcome.require(len(totals) == 1, f"{scorer.name}: the graphs differ in multiply-adds")
        best = max(static, key=lambda peer: peer.score.sqnr)
        leads.append(ours.score.sqnr - best.score.sqnr)
        outcome.require(leads[-1] >= 0, f"{scorer.name}: {-leads[-1]:.2f} dB below {best.name}")
        outcome.require(
            ours.coverage.int8_share >= best.coverage.int8_share - _SHARE_TIE,
            f"{scorer.name}: a smaller share in int8 than {best.name}",
        )
    if leads:
        mean = statistics.mean(leads)
        each = ", ".join(f"{s.name} {lead:+.2f}" for s, lead in zip(scorers, leads, strict=True))
        outcome.sections.append(f"Lead over the best peer: {mean:+.2f} dB on average ({each}).")
        failure = f"the mean lead is below {_LEAST_MEAN_LEAD_DB} dB"
        outcome.require(mean >= _LEAST_MEAN_LEAD_DB, failure)


def _ours(scorer: Scorer) -> _Side:
    model = scorer.quantize("default", "scheme=W8A8")
    command = scorer.compiler.engine(model)
    return _Side("QGraph", command, scorer.score_ours(model), scorer.coverage(model))


def _peers(scorer: Scorer) -> list[_Side]:
    def side(
        name: str, model: PeerModel, read: Callable[[Path], list[Node]], is_static: bool = True
    ) -> _Side:
        covered = _cached_coverage(model.path, read)
        return _Side(name, model.command, scorer.score_peer(model), covered, is_static)

    def exact(model: PeerModel) -> PeerModel:
        return replace(model, is_exact=machine.saturates_bytes())

    files = scorer.files
    is_transformer = files.workload.is_transformer
    setting = ort_settings.default_static(is_transformer)
    ort = f"ONNX Runtime {version('onnxruntime')}"
    nncf, torchao = f"NNCF {version('nncf')}", f"torchao {version('torchao')}"
    sides = [
        side(ort, exact(peer_models.ort_model(files, setting)), graph_readers.read_onnx),
        side(nncf, peer_models.openvino_model(files), graph_readers.read_openvino),
        side(torchao, exact(peer_models.torchao_model(files)), graph_readers.read_torch),
    ]
    if is_transformer:
        dynamic = exact(peer_models.ort_model(files, ort_settings.DYNAMIC[0]))
        sides.append(side(f"{ort}, dynamic (no target)", dynamic, graph_readers.read_onnx, False))
    return sides


def _cached_coverage(model: Path, read: Callable[[Path], list[Node]]) -> Coverage:
    def write(path: Path) -> None:
        path.write_text(json.dumps(asdict(coverage.measure(read(model)))))

    sources = [Path(coverage.__file__), Path(graph_readers.__file__)]
    path = cached_file(model.parent / "coverage" / "coverage.json", None, sources, write)
    return Coverage(**json.loads(path.read_text()))


def _add_figures(scorer: Scorer, sides: list[_Side], is_timed: bool, outcome: Outcome) -> None:
    files = scorer.files
    is_text = files.workload.is_text
    head = ["Quantizer", "SQNR", "Mean cosine" if is_text else "Top-1 agreement"]
    head.append("Multiply-adds in int8")
    rows = [
        [
            side.name,
            f"{side.score.sqnr:.2f} dB",
            format(side.score.agreement, ".4f" if is_text else ".2%"),
            f"{side.coverage.int8_share:.2%} of {side.coverage.multiply_adds / 1e9:.3f} G",
        ]
        for side in sides
    ]
    if is_timed:
        progress(f"{scorer.name}: timing")
        engines = {side.name: timed(side.command, files.timed_input, 1) for side in sides}
        times = median_milliseconds(engines, _ROUNDS, _RUNS)
        head.append("Latency, 1 thread")
        for row, side in zip(rows, sides, strict=True):
            row.append(f"{times[side.name]:.2f} ms")
    counts = f"calibrated on {sample_count(files.calibration)} samples, scored on {scorer.count}"
    outcome.add_table(f"{files.workload.source}, W8A8, {counts}", head, rows)


def _add_edges(scorer: Scorer, ours: _Side, peers: list[_Side], outcome: Outcome) -> None:
    sides = [ours, *peers]
    kinds = sorted({kind for peer in peers for kind in peer.coverage.rounded_edges})
    counts = {kind: [side.coverage.rounded_edges.get(kind, 0) for side in sides] for kind in kinds}
    rows = [(kind, *each) for kind, each in counts.items() if max(each) > each[0]]
    if rows:
        title = f"{scorer.name}: edges that a peer quantizes more of than QGraph"
        outcome.add_table(title, ("Edge", *(side.name for side in sides)), rows)
    else:
        outcome.sections.append("No peer quantizes more edges of any kind than QGraph.")
