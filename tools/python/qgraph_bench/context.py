"""What every check is given."""

from argparse import Namespace
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from qgraph_export.errors import UserError

from .compiler import Compiler


@dataclass(frozen=True)
class Context:
    """The tools, the data, an empty folder to work in, and what the user chose."""

    compiler: Compiler
    data: Path
    folder: Path
    models: Sequence[str]
    options: Namespace

    @property
    def cache(self) -> Path:
        """The folder of files that are kept between runs."""
        return self.compiler.tools.parent.resolve() / "bench"

    def select(self, known: Iterable[str]) -> list[str]:
        """Returns the chosen ones of a check's models, or all of them."""
        names = list(known)
        for name in self.models:
            if name not in names:
                raise UserError(f"this check has no model '{name}'; it has: {', '.join(names)}")
        return list(self.models or names)
