"""Runs `python ARGUMENTS` with the exporter's packages and compressed-tensors."""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[3] / "tools" / "python"))

from qgraph_export.environment import EXPORT, Environment

requirements = Path(__file__).resolve().with_name("compressed-requirements.txt")
Environment("compressed", requirements, base=EXPORT).run(sys.argv[1:])
