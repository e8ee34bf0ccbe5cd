"""Draws each ratio and its spread as SVG. Needs only the standard library."""

import math
from collections.abc import Iterator
from html import escape

from ..report import counted
from .results import Findings, Result, Section

_WIDTH, _LEFT, _RIGHT = 760, 250, 730
_TOP, _LINE = 64, 20
_COLORS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7")
_STYLE = "text{font:12px sans-serif;fill:#222}.title{font-weight:bold}"


class _Plot:
    """A line for each case, on a logarithmic axis that spans whole powers of two."""

    def __init__(self, results: list[Result]) -> None:
        ratios = [math.log2(each.ratio) for each in results]
        self._low = math.floor(min([-1.0, *ratios]))
        self._high = math.ceil(max([1.0, *ratios]))
        self._threads = sorted({each.threads for each in results})
        self.bottom = _TOP

    def axis(self) -> Iterator[str]:
        for power in range(self._low, self._high + 1):
            x, color = self._x(2.0**power), "#ddd" if power else "#222"
            yield f'<path d="M{x:.1f} {_TOP}V{self.bottom + 10}" stroke="{color}"/>'
            label = f"{'1/' * (power < 0)}{2 ** abs(power)}"
            for y in (_TOP - 4, self.bottom + 24):
                yield _text(x, y, label, 'text-anchor="middle"')

    def legend(self) -> Iterator[str]:
        for index, threads in enumerate(self._threads):
            x = 16 + 90 * index
            yield f'<circle cx="{x}" cy="36" r="3.5" fill="{self._color(threads)}"/>'
            yield _text(x + 8, 40, counted(threads, "thread"))

    def section(self, section: Section) -> Iterator[str]:
        self.bottom += _LINE + 4
        yield _text(12, self.bottom + 4, section.title, 'class="title"')
        for case in dict.fromkeys(each.case for each in section.results):
            self.bottom += _LINE
            yield _text(24, self.bottom + 4, case)
            yield from (self._mark(each) for each in section.results if each.case == case)

    def _mark(self, result: Result) -> str:
        place = (self._threads.index(result.threads) + 0.5) / len(self._threads) - 0.5
        y, color = self.bottom + 14 * place, self._color(result.threads)
        low, high = map(self._x, result.spread)
        return (
            f'<path d="M{low:.1f} {y:.1f}H{high:.1f}" stroke="{color}"/>'
            f'<circle cx="{self._x(result.ratio):.1f}" cy="{y:.1f}" r="3.5" fill="{color}">'
            f"<title>{result.ratio:.2f}</title></circle>"
        )

    def _x(self, ratio: float) -> float:
        place = (math.log2(ratio) - self._low) / (self._high - self._low)
        return _LEFT + (_RIGHT - _LEFT) * min(max(place, 0), 1)

    def _color(self, threads: int) -> str:
        return _COLORS[self._threads.index(threads) % len(_COLORS)]


def _text(x: float, y: float, content: str, attributes: str = "") -> str:
    return f'<text x="{x:.1f}" y="{y:.1f}" {attributes}>{escape(content)}</text>'


def format_plot(findings: Findings) -> str:
    """Returns one picture of every section that has results."""
    sections = [each for each in findings.sections if each.results]
    plot = _Plot([result for each in sections for result in each.results])
    rows = [element for each in sections for element in plot.section(each)]
    title = f"Ratio to the best peer, where more than 1 is a lead: {findings.processor}"
    size = f'width="{_WIDTH}" height="{plot.bottom + 36}"'
    elements = [
        f'<svg xmlns="http://www.w3.org/2000/svg" {size}>',
        f'<style>{_STYLE}</style><rect {size} fill="#fff"/>',
        _text(12, 20, title, 'class="title"'),
        *plot.legend(),
        *plot.axis(),
        *rows,
        "</svg>",
    ]
    return "\n".join(elements) + "\n"
