"""Starts the benchmark in its own environment. Needs only the standard library."""

import os
import sys
from pathlib import Path

from qgraph_export.environment import EXPORT, Environment
from qgraph_export.errors import UserError, run_tool

from .arguments import parse_arguments

BENCH = Environment("bench", Path(__file__).resolve().with_name("requirements.txt"), base=EXPORT)


def main() -> int:
    """Checks for the data and the tools before anything is installed, then hands over."""

    def launch() -> int:
        options = parse_arguments(sys.argv[1:])
        if options.needs and options.data is None:
            print("bench: skipped: QGRAPH_TEST_DATA does not name the folder of benchmark data")
            if not options.command:
                print("bench: --part limits, gemm, gemv and decoder need no data")
            return 0
        for name in options.needs:
            if not (options.data / name).exists():
                raise UserError(f"QGRAPH_TEST_DATA has no '{name}': it is '{options.data}'")
        for tool in ("quant-opt", "quant-run", "quant-compile"):
            if not (options.build / "bin" / tool).exists():
                raise UserError(f"there is no '{options.build}/bin/{tool}': run tools/dev build")
        os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
        BENCH.run(["-m", __package__, *sys.argv[1:]])

    return run_tool("bench", launch)
