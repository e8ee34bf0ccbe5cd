"""Starts the exporter in its own environment. Needs only the standard library."""

import os
import sys
from pathlib import Path

from .arguments import parse_arguments
from .environment import EXPORT, TOOLS_VARIABLE
from .errors import run_tool


def main() -> int:
    """Checks the command line before anything is installed, then hands over."""

    def launch() -> int:
        if not parse_arguments(sys.argv[1:]).install:
            os.environ.setdefault(TOOLS_VARIABLE, str(Path(sys.argv[0]).absolute().parent))
            EXPORT.run(["-m", "qgraph_export", *sys.argv[1:]])
        EXPORT.install()
        return 0

    return run_tool("quant-export", launch)
