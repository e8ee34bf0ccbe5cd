"""Checks and times the models in this folder. `bench gpu-models` copies it there."""

import sys
from pathlib import Path

from qgraph_bench.gpu.runner import main

sys.exit(main(Path(__file__).resolve().parent))
