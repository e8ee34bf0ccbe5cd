"""Prints results as Markdown."""

import sys
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from .validation.outcome import markdown_table


@dataclass(frozen=True)
class Row:
    """One figure. `met` is None where it has no target."""

    figure: str
    ours: str
    peer: str = ""
    target: str = ""
    met: bool | None = None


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
