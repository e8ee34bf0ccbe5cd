"""What a check reports."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field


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
