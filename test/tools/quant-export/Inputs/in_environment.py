"""Runs `python ARGUMENTS` in the exporter's environment, or after `--peers` in the benchmark's."""

import sys

from qgraph_bench.launcher import BENCH
from qgraph_export.environment import EXPORT

if sys.argv[1] == "--peers":
    BENCH.run(sys.argv[2:])
EXPORT.run(sys.argv[1:])
