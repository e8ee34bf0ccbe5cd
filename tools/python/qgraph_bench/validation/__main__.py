"""`python -m qgraph_bench.validation CHECK`, in an environment that has its requirements."""

import importlib
import shutil
import sys
from pathlib import Path

from qgraph_export.commands import silence_libraries
from qgraph_export.errors import run_tool

from ..arguments import CHECKS, parse_arguments
from .compiler import Compiler
from .context import Context


def main() -> int:
    """Runs one check and prints its report."""
    options = parse_arguments(sys.argv[1:])
    silence_libraries()
    folder = options.build.resolve() / "validation" / options.command
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    compiler = Compiler(options.build / "bin")
    context = Context(compiler, options.data or Path(), folder, options.model, options)
    check = CHECKS[options.command]
    module = importlib.import_module(f"..{check.package}.{check.module}", __package__)
    outcome = module.check(context)
    print(outcome)
    return int(bool(outcome.failures))


sys.exit(run_tool("bench", main))
