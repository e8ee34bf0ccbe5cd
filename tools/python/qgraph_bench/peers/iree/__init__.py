"""Compiles and runs the output of `target=linalg` with IREE, in an environment of its own."""

from pathlib import Path

from qgraph_export.environment import EXPORT, Environment

IREE = Environment("iree", Path(__file__).resolve().with_name("requirements.txt"), base=EXPORT)
