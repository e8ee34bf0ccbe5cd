"""Runs `python ARGUMENTS` with the exporter's packages and compressed-tensors."""

import sys
from pathlib import Path

from qgraph_export.environment import EXPORT, Environment

requirements = Path(__file__).resolve().with_name("compressed-requirements.txt")
Environment("compressed", requirements, base=EXPORT).run(sys.argv[1:])
