"""What a check reports."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field


@dataclass
class Outcome:
    """Sections of Markdown, and the reasons why the check fails."""

    sections: list[str] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)

    def add_table(self, title: str, head: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
        """Adds a section that is one table."""
        lines = [f"| {' | '.join(map(str, row))} |" for row in (head, *rows)]
        lines.insert(1, "|---" * len(head) + "|")
        self.sections.append("\n".join([f"### {title}", "", *lines]))

    def require(self, condition: bool, failure: str) -> None:
        """Fails the check unless the condition holds."""
        if not condition:
            self.failures.append(failure)

    def __str__(self) -> str:
        verdict = "\n".join(f"FAILED: {failure}" for failure in self.failures) or "Passed."
        return "\n\n".join([*self.sections, verdict])
