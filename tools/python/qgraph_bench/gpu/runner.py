"""The program of a folder that `bench gpu-models` wrote. Needs only PyTorch and NumPy."""

import faulthandler
import multiprocessing
import sys
import tempfile
from argparse import ArgumentParser, Namespace
from contextlib import ExitStack
from pathlib import Path

import torch

from .measurement import Measurement

_MOST_SECONDS = 120


def main(folder: Path) -> int:
    """Returns 1 if a model fails, or disagrees with the CPU."""
    known = sorted(path.parent.name for path in folder.glob("*/manifest.json"))
    parser = ArgumentParser(description="Checks compiled models, and times them beside PyTorch.")
    parser.add_argument("--model", action="append", choices=known, help="repeatable; default: all")
    parser.add_argument("--no-peer", action="store_true", help="do not time PyTorch")
    parser.add_argument("--profile", action="store_true", help="print our time by kernel")
    parser.add_argument("--launches", type=Path, metavar="FILE", help="list our launches in order")
    options = parser.parse_args()
    if not known:
        parser.error(f"'{folder}' holds no model")
    if options.launches:
        options.launches.write_text("")
    # A model that crashes loses none of its lines.
    sys.stdout.reconfigure(line_buffering=True)  # type: ignore[union-attr]
    passed = [_passes(folder / name, options) for name in options.model or known]
    return int(not all(passed))


def _passes(folder: Path, options: Namespace) -> bool:
    """A fault on the GPU ruins its process, so each model gets one. This one never starts CUDA."""
    with tempfile.TemporaryDirectory() as scratch:
        arguments = (folder, Path(scratch), options)
        child = multiprocessing.get_context("fork").Process(target=_measure, args=arguments)
        child.start()
        child.join()
    if child.exitcode:
        print(f"FAIL {folder.name}: its process ended with status {child.exitcode}")
    return not child.exitcode


def _measure(folder: Path, scratch: Path, options: Namespace) -> None:
    faulthandler.enable()
    faulthandler.dump_traceback_later(_MOST_SECONDS, exit=True)
    with ExitStack() as cleanup, torch.no_grad():
        agrees = Measurement(folder, scratch, options, cleanup).run()
    sys.exit(int(not agrees))
