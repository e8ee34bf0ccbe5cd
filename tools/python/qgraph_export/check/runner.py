"""Runs exported IR with quant-run."""

import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ..environment import PACKAGE_ROOT, TOOLS_VARIABLE
from ..errors import UserError
from ..model import Tensors
from ..samples import write_tensors

_WARNING = re.compile(r"warning: (?:loc\(.*\): )?(.+)")


@dataclass(frozen=True)
class Run:
    """What a tool reported."""

    # The first one, if it failed.
    error: str | None
    warnings: list[str]


def find_tool(name: str) -> str:
    """Looks beside quant-export, in the prefix or source tree that holds it, and on PATH."""
    folders = [
        os.environ.get(TOOLS_VARIABLE),
        PACKAGE_ROOT.parents[1] / "build" / "bin",
        PACKAGE_ROOT.parents[1].parent / "bin" if PACKAGE_ROOT.parent.name == "qgraph" else None,
        os.environ.get("PATH"),
    ]
    tool = shutil.which(name, path=os.pathsep.join(map(str, filter(None, folders))))
    if tool is None:
        raise UserError(f"the export's check needs {name}: put it on PATH, or give --no-check")
    return str(Path(tool).absolute())


def run_tool(name: str, *words: str | Path, folder: Path | None = None) -> Run:
    """Runs a tool to its end."""
    command = [find_tool(name), *words]
    done = subprocess.run(
        command, cwd=folder, capture_output=True, text=True, errors="replace", check=False
    )
    if done.returncode == 0:
        return Run(None, _WARNING.findall(done.stderr))
    errors = [line.partition("error: ")[2] for line in done.stderr.splitlines()]
    return Run(next(filter(None, errors), f"{name} ended with status {done.returncode}"), [])


def run_samples(
    model: Path, samples: Sequence[Tensors], entry: str = "main"
) -> tuple[list[Tensors | str], list[str]]:
    """Returns each sample's results or why the model refuses it, and the compiler's warnings."""
    outcomes: dict[int, Tensors | str] = {}
    with tempfile.TemporaryDirectory(dir=model.parent) as name:
        inputs, outputs = Path(name, "in"), Path(name, "out")
        inputs.mkdir()
        pending = {index: inputs / f"{index:04}.npz" for index in range(len(samples))}
        for index, path in pending.items():
            write_tensors(samples[index], path)
        words = [f"--input={inputs}"] if samples[0] else []
        words += [f"--entry={entry}", f"--output={outputs}/"]
        # One run compiles once for all samples, but ends at the first that is refused.
        while (run := run_tool("quant-run", model, *words)).error:
            refused = next((i for i, path in pending.items() if str(path) in run.error), None)
            if refused is None:
                raise UserError(f"the export does not run: {run.error.replace(str(model), 'it')}")
            path = pending.pop(refused)
            outcomes[refused] = run.error.partition(str(path))[2].removeprefix("'").lstrip(": ")
            path.unlink()
            if not pending:
                break
        for index, path in zip(pending, sorted(outputs.glob("*.npz")), strict=True):
            with np.load(path) as archive:
                outcomes[index] = dict(archive)
    return [outcomes[index] for index in range(len(samples))], run.warnings
