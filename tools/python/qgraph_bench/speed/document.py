"""Writes findings as JSON. Needs only the standard library."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Any

from ..report import Row
from .results import Findings, Result, Section

_VERSION = 1


def format_json(findings: Findings, tables: Mapping[str, Sequence[Row]]) -> str:
    """Returns every measured value, what was derived from them, and the other parts' tables."""
    document = {
        "version": _VERSION,
        **asdict(findings),
        "sections": list(map(_section, findings.sections)),
        "tables": {title: list(map(asdict, rows)) for title, rows in tables.items()},
    }
    return json.dumps(document, indent=1) + "\n"


def _section(section: Section) -> dict[str, Any]:
    return {
        **asdict(section),
        "results": list(map(_result, section.results)),
        "verdicts": list(map(asdict, section.verdicts())),
    }


def _result(result: Result) -> dict[str, Any]:
    best = {"engine": result.peer.engine, "setting": result.peer.setting}
    return {**asdict(result), "best_peer": best, "ratio": result.ratio, "spread": result.spread}
