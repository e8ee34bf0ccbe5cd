"""Compiles a model with IREE, or runs it with the options of quant-run that the benchmark uses."""

import argparse
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import iree.runtime
import numpy as np

from qgraph_export.errors import run_tool
from qgraph_export.model import Array

from ...artifacts import read_batches
from ...processes import run
from ...timing import serve_blocks
from ..runner import add_run_options

_HOST_CPU = (
    "--iree-hal-target-device=local",
    "--iree-hal-local-target-device-backends=llvm-cpu",
    "--iree-llvmcpu-target-cpu=host",
    "--iree-opt-level=O3",
)


class _Model:
    """The function `main` of a compiled module."""

    def __init__(self, path: Path, threads: int) -> None:
        iree.runtime.flags.parse_flags(f"--task_topology_group_count={threads}")
        config = iree.runtime.Config("local-sync" if threads == 1 else "local-task")
        self._device = config.device
        module = iree.runtime.VmModule.mmap(config.vm_instance, str(path))
        self._function = iree.runtime.load_vm_module(module, config)["main"]

    def bind(self, sample: list[Array]) -> Callable[[], Any]:
        """Copies the arguments to the device, so that a call does not."""
        arguments = [iree.runtime.asdevicearray(self._device, each) for each in sample]
        return lambda: self._function(*arguments)

    def run(self, sample: list[Array]) -> list[Array]:
        """Returns the results for one sample."""
        results = self.bind(sample)()
        return [
            np.array(each.to_host())
            for each in (results if isinstance(results, tuple) else [results])
        ]


def _parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="iree", description=__doc__)
    commands = parser.add_subparsers(dest="command", required=True)
    compiler = commands.add_parser("compile", help="compile for this machine's CPU")
    compiler.add_argument("model", type=Path)
    compiler.add_argument("output", type=Path)
    compiler.add_argument("flags", nargs=argparse.REMAINDER, help="passed on to iree-compile")
    runner = commands.add_parser("run", help="write a compiled model's results, or time it")
    runner.add_argument("model", type=Path)
    add_run_options(runner)
    return parser.parse_args()


def main() -> int:
    """Runs one command. Results are named as quant-run names those without a name."""
    options = _parse_arguments()
    if options.command == "compile":
        compiler = Path(sys.executable).with_name("iree-compile")
        run([compiler, *_HOST_CPU, *options.flags, options.model, "-o", options.output])
        return 0
    model = _Model(options.model, options.threads)
    samples = [list(sample.values()) for sample in read_batches(options.input)]
    if options.benchmark_blocks:
        serve_blocks(model.bind(samples[0]))
        return 0
    columns = map(np.concatenate, zip(*map(model.run, samples), strict=True))
    np.savez(options.output, **{f"output{i}": each for i, each in enumerate(columns)})
    return 0


if __name__ == "__main__":
    sys.exit(run_tool("iree", main))
