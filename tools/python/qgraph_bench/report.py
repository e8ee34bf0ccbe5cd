"""What the benchmark and the checks report, as Markdown."""

import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Row:
    """One figure. `met` is None where it has no target."""

    figure: str
    ours: str
    peer: str = ""
    target: str = ""
    met: bool | None = None


def markdown_table(head: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """Returns a table's lines."""
    lines = [f"| {' | '.join(map(str, row))} |" for row in (head, *rows)]
    lines.insert(1, "|---" * len(head) + "|")
    return "\n".join(lines)


@dataclass
class Outcome:
    """Sections of Markdown, and the reasons why the check fails."""

    sections: list[str] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)

    def add_table(self, title: str, head: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
        """Adds a section that is one table."""
        self.sections.append(f"### {title}\n\n{markdown_table(head, rows)}")

    def require(self, condition: bool, failure: str) -> None:
        """Fails the check unless the condition holds."""
        if not condition:
            self.failures.append(failure)

    def __str__(self) -> str:
        verdict = "\n".join(f"FAILED: {failure}" for failure in self.failures) or "Passed."
        return "\n\n".join([*self.sections, verdict])


def progress(message: str) -> None:
    """Says what is being done, apart from the report."""
    print(f"bench: {message}", file=sys.stderr, flush=True)


def format_report(tables: Mapping[str, Sequence[Row]]) -> Iterator[str]:
    """Yields a heading and a table for each model."""
    results = {None: "", True: "met", False: "**missed**"}
    for title, rows in tables.items():
        yield f"### {title}"
        cells = ((row.figure, row.ours, row.peer, row.target, results[row.met]) for row in rows)
        yield markdown_table(("Figure", "QGraph", "ONNX Runtime", "Target", "Result"), cells)


def counted(count: int, noun: str) -> str:
    """Returns "1 thread" or "2 threads"."""
    return f"{count} {noun}{'s' * (count != 1)}"
