"""Prints findings as the Markdown that the docs hold. Needs only the standard library."""

import math
from collections.abc import Sequence

from ..report import counted, markdown_table
from .results import Findings, Limits, Result, Section, Target, Verdict


def format_findings(findings: Findings) -> str:
    """Returns the machine's description, its limits, and each section with its verdicts."""
    versions = "".join(f"; {name} {version}" for name, version in findings.versions.items())
    paragraphs = [f"{findings.processor}, {findings.cpus} CPUs{versions}."]
    if findings.limits:
        head = ("Instruction set", "Threads", "int8 peak", "Read bandwidth")
        paragraphs += ["### Limits", markdown_table(head, map(_limit_cells, findings.limits))]
    for section in findings.sections:
        paragraphs.append(f"### {section.title}")
        if section.results:
            paragraphs += [_result_table(section), _judgement(section)]
        paragraphs += section.notes
    return "\n\n".join(paragraphs)


def _limit_cells(limits: Limits) -> Sequence[object]:
    peak = limits.multiply_adds
    shown = f"{peak / 1e9:,.0f} G multiply-adds/s" if peak else "not measured"
    return limits.isa, limits.threads, shown, f"{limits.streamed_bytes / 1e9:.1f} GB/s"


def _result_table(section: Section) -> str:
    engines = list(dict.fromkeys(s.engine for each in section.results for s in each.series))
    has_shares = any(each.share for each in section.results)
    rows = []
    for result in section.results:
        cells = [result.case, result.threads, *(_figure(result, e) for e in engines)]
        cells.append(_marked(f"{result.ratio:.2f}", section.target.allows_ratio(result)))
        cells.append("{:.2f} to {:.2f}".format(*result.spread))
        if has_shares:
            share = result.share
            shown = f"{share.fraction:.0%} of {share.limit}" if share else "not measured"
            cells.append(_marked(shown, section.target.allows_share(result)))
        rows.append(cells)
    head = ["Case", "Threads", *engines, "Ratio", "Spread", *["Share"] * has_shares]
    return markdown_table(head, rows)


def _marked(text: str, met: bool) -> str:
    return text if met else f"**{text}**"


def _figure(result: Result, engine: str) -> str:
    """Shows an engine's fastest setting, with three digits, or more before the point."""
    medians = [each.median for each in result.series if each.engine == engine]
    if not medians:
        return ""
    value, unit = min(medians), result.unit
    if result.tokens:
        value, unit = result.tokens / value * 1e3, "tokens/s"
    return f"{value:,.{max(0, 2 - math.floor(math.log10(value)))}f} {unit}"


def _judgement(section: Section) -> str:
    verdicts = map(_verdict, section.verdicts())
    return "\n".join([f"The target is {_describe(section.target)}.", "", *verdicts])


def _describe(target: Target) -> str:
    terms = {
        "a geometric mean of at least {:g}": target.mean,
        "no ratio below {:g}": target.ratio,
        "no share below {:.0%}": target.share,
    }
    return ", and ".join(term.format(bound) for term, bound in terms.items() if bound)


def _verdict(verdict: Verdict) -> str:
    return (
        f"- {counted(verdict.threads, 'thread')}: {'met' if verdict.met else '**missed**'}; "
        f"the geometric mean of {counted(verdict.rows, 'row')} is {verdict.mean:.2f}, "
        f"and the lowest {verdict.lowest:.2f}."
    )
