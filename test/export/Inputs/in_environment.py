"""Runs `python ARGUMENTS` in the exporter's environment."""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[3] / "tools" / "python"))

from qgraph_export.environment import EXPORT

EXPORT.run(sys.argv[1:])
