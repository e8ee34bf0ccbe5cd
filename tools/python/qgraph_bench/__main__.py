"""Runs the benchmark or one check, in the environment that launcher.py has installed."""

import importlib
import shutil
import sys
from argparse import Namespace
from pathlib import Path

from qgraph_export.commands import silence_libraries
from qgraph_export.errors import run_tool

from .arguments import CHECKS, parse_arguments
from .compiler import Compiler
from .context import Context
from .report import Outcome


def main() -> int:
    """Imports only what the command needs, since PyTorch alone takes seconds."""
    options = parse_arguments(sys.argv[1:])
    silence_libraries()
    if options.command:
        return _run_check(options)
    from .benchmark import run_benchmark

    return run_benchmark(options)


def _run_check(options: Namespace) -> int:
    folder = options.build.resolve() / "validation" / options.command
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    compiler = Compiler(options.build / "bin")
    context = Context(compiler, options.data or Path(), folder, options.model, options)
    outcome = Outcome()
    importlib.import_module(CHECKS[options.command].module, __package__).check(context, outcome)
    print(outcome)
    return int(bool(outcome.failures))


sys.exit(run_tool("bench", main))
