"""The command line. Needs only the standard library."""

import os
from argparse import Namespace
from pathlib import Path

from qgraph_export.arguments import Parser, positive_integer
from qgraph_export.environment import PACKAGE_ROOT

from .workloads import WORKLOADS

PARTS = ("accuracy", "latency", "quantize", "memory")


def parse_arguments(words: list[str]) -> Namespace:
    """Parses the command line. `data` is None where `QGRAPH_TEST_DATA` is unset."""
    parser = Parser(
        prog="bench",
        description="Measures QGraph beside ONNX Runtime on the data in $QGRAPH_TEST_DATA.",
    )
    add = parser.add_argument
    add("--model", action="append", choices=list(WORKLOADS), help="repeatable; default: all")
    add("--part", action="append", choices=PARTS, help="repeatable; default: all")
    add("--threads", action="append", type=positive_integer, help="repeatable; default: 1 and 2")
    add("--rounds", type=positive_integer, default=10, help="timed blocks for each process (10)")
    add("--runs", type=positive_integer, default=20, help="timed runs in a block (20)")
    add("--check", action="store_true", help="exit with status 1 if a target is missed")
    add(
        "--build",
        type=Path,
        default=PACKAGE_ROOT.parents[1] / "build",
        help="the build folder: tools come from its bin/, and files go to its bench/",
    )
    options = parser.parse_args(words)
    options.model = list(dict.fromkeys(options.model or WORKLOADS))
    options.part = options.part or PARTS
    options.threads = options.threads or [1, 2]
    data = os.environ.get("QGRAPH_TEST_DATA")
    options.data = Path(data).resolve() if data else None
    return options
