"""Prints results as Markdown."""

import os
import platform
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path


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


def format_report(tables: Mapping[str, Sequence[Row]]) -> str:
    """Returns the machine's description and a table for each model."""
    lines = [
        f"{_processor()}, {len(os.sched_getaffinity(0))} CPUs; "
        f"ONNX Runtime {version('onnxruntime')}, PyTorch {version('torch')}."
    ]
    for title, rows in tables.items():
        lines += ["", f"### {title}", "", "| Figure | QGraph | ONNX Runtime | Target | Result |"]
        lines.append("|---|---|---|---|---|")
        for row in rows:
            result = "" if row.met is None else "met" if row.met else "**missed**"
            lines.append(f"| {row.figure} | {row.ours} | {row.peer} | {row.target} | {result} |")
    return "\n".join(lines)


def _processor() -> str:
    for line in Path("/proc/cpuinfo").read_text().splitlines():
        if line.startswith("model name"):
            return line.partition(":")[2].strip()
    return platform.machine()
