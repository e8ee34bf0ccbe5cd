"""Installs IREE, and compiles or runs a model with it. Needs only the standard library.

compile MODEL -o MODULE [OPTION...]  for this machine's CPU, with the options of iree-compile
run MODULE OPTION...                 with the options of runner.py
"""

import sys

from qgraph_export.errors import run_tool

from ...processes import run
from . import IREE

_HOST_CPU = (
    "--iree-hal-target-device=local",
    "--iree-hal-local-target-device-backends=llvm-cpu",
    "--iree-llvmcpu-target-cpu=host",
    "--iree-opt-level=O3",
)


def main() -> int:
    """Returns the exit status."""
    command, *words = sys.argv[1:]
    if command != "compile":
        IREE.run(["-m", f"{__package__}.{command}", *words])
    IREE.install()
    run([IREE.python.with_name("iree-compile"), *_HOST_CPU, *words])
    return 0


sys.exit(run_tool("iree", main))
