"""What is measured, and how it is judged. Needs only the standard library."""

import statistics
from collections.abc import Sequence
from dataclasses import dataclass, field
from importlib.metadata import version

OURS = "QGraph"


@dataclass(frozen=True)
class Series:
    """One engine's value in each round. Less is better."""

    engine: str
    setting: str
    values: Sequence[float]

    @property
    def median(self) -> float:
        """The figure that is reported."""
        return statistics.median(self.values)


@dataclass(frozen=True)
class Share:
    """How much of one of the machine's limits QGraph uses."""

    limit: str
    fraction: float


@dataclass
class Result:
    """One row: a case on a number of threads."""

    case: str
    threads: int
    series: Sequence[Series]
    share: Share | None = None
    unit: str = "ms"
    # Where a run reads tokens, tables show tokens a second.
    tokens: int | None = None
    # Replaces the ratio of its section's target.
    least_ratio: float | None = None

    @property
    def ours(self) -> Series:
        """QGraph's values."""
        return next(each for each in self.series if each.engine == OURS)

    @property
    def peer(self) -> Series:
        """The best peer's values."""
        return min((s for s in self.series if s.engine != OURS), key=lambda each: each.median)

    @property
    def ratio(self) -> float:
        """The best peer's figure over ours, so that more than 1 is a lead."""
        return self.peer.median / self.ours.median

    @property
    def spread(self) -> tuple[float, float]:
        """The lowest and the highest ratio within one round."""
        ratios = [peer / our for peer, our in zip(self.peer.values, self.ours.values, strict=True)]
        return min(ratios), max(ratios)


@dataclass(frozen=True)
class Target:
    """Lower bounds on the ratios' geometric mean, on each ratio and on each share."""

    mean: float | None = None
    ratio: float | None = None
    share: float | None = None

    def allows_ratio(self, result: Result) -> bool:
        """Whether a row's ratio is high enough."""
        return result.ratio >= (result.least_ratio or self.ratio or 0)

    def allows_share(self, result: Result) -> bool:
        """Whether a row's share is high enough."""
        return (result.share.fraction if result.share else 0) >= (self.share or 0)


@dataclass(frozen=True)
class Verdict:
    """A target, judged on the rows of one number of threads."""

    threads: int
    rows: int
    mean: float
    lowest: float
    met: bool


@dataclass
class Section:
    """One table and its target. Notes say how peers were set up, and what was skipped."""

    key: str
    title: str
    target: Target
    results: list[Result] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def verdicts(self) -> list[Verdict]:
        """Judges each number of threads on its own."""
        target, verdicts = self.target, []
        for threads in sorted({each.threads for each in self.results}):
            rows = [each for each in self.results if each.threads == threads]
            ratios = [each.ratio for each in rows]
            mean = statistics.geometric_mean(ratios)
            allowed = all(target.allows_ratio(row) and target.allows_share(row) for row in rows)
            met = allowed and mean >= (target.mean or 0)
            verdicts.append(Verdict(threads, len(rows), mean, min(ratios), met))
        return verdicts


@dataclass(frozen=True)
class Work:
    """What bounds one run: its arithmetic, or else the weights that it reads from memory."""

    multiply_adds: float = 0
    streamed_bytes: float = 0


@dataclass(frozen=True)
class Limits:
    """What some threads can do in a second. The portable kernels have no int8 peak."""

    threads: int
    isa: str
    multiply_adds: float | None
    streamed_bytes: float

    def share(self, work: Work, milliseconds: float) -> Share | None:
        """Returns the share of the limit that bounds the work."""
        seconds = milliseconds / 1e3
        if work.streamed_bytes:
            return Share("bandwidth", work.streamed_bytes / self.streamed_bytes / seconds)
        if self.multiply_adds:
            return Share("int8 peak", work.multiply_adds / self.multiply_adds / seconds)
        return None


@dataclass
class Findings:
    """All that one run of the benchmark has found so far."""

    processor: str
    cpus: int
    versions: dict[str, str] = field(default_factory=dict)
    limits: list[Limits] = field(default_factory=list)
    sections: list[Section] = field(default_factory=list)

    def add_versions(self, *packages: str) -> None:
        """Records the versions of some Python packages."""
        self.versions |= {package: version(package) for package in packages}

    def add_section(self, key: str, title: str, target: Target) -> Section:
        """Returns a new table, whose rows are reported even if a later one fails."""
        self.sections.append(Section(key, title, target))
        return self.sections[-1]

    @property
    def missed(self) -> bool:
        """Whether any target is missed."""
        return any(not verdict.met for each in self.sections for verdict in each.verdicts())
