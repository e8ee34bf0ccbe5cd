"""Builds and calls the benchmark's programs in C and C++."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from qgraph_export.errors import UserError

from .processes import Command, run

_PACKAGE = Path(__file__).resolve().parent


class Footprint(NamedTuple):
    """What probe.c prints."""

    load_milliseconds: float
    peak_kib: float
    # After the first run.
    allocations: float


def build_program(source: str, folder: Path, flags: Sequence[str | Path]) -> Path:
    """Compiles a file of this package into a folder."""
    folder.mkdir(parents=True, exist_ok=True)
    compiler, program = "c++" if source.endswith(".cpp") else "cc", folder / Path(source).stem
    run([compiler, "-O2", _PACKAGE / source, *flags, "-o", program])
    return program


def runtime_flags(build: Path) -> list[str | Path]:
    """Returns the flags that link a program to the CPU runtime in a build folder."""
    archive = build / "lib" / "Runtime" / "libqrt_cpu.a"
    if not archive.exists():
        raise UserError(f"there is no '{archive}': run tools/dev build")
    return [f"-I{_PACKAGE.parents[2] / 'include'}", archive]


def library_flags(folder: Path, *names: str) -> list[str]:
    """Returns the flags that link a program to shared libraries in a folder."""
    return [f"-L{folder}", f"-Wl,-rpath,{folder}", *(f"-l{name}" for name in names)]


def link(name: str, library: Path) -> Command:
    """Builds a program of `deployment` in the folder of a compiled model.

    Returns the start of its command line, which names the model's weights.
    """
    counter = _PACKAGE / "deployment" / "allocations.c"
    flags: Command = (counter, f"-I{library}", f"-L{library}", "-lnet", "-lm")
    program = build_program(f"deployment/{name}.c", library, [*flags, "-Wl,-rpath,$ORIGIN"])
    return [program, library / "net.weights"]


def measure_footprint(probe: Command, sample: Path, runs: int) -> Footprint:
    """Loads the model that probe.c is linked to in a fresh process, and runs it on one thread."""
    inputs = b"".join(array.tobytes() for array in np.load(sample).values())
    return Footprint(*map(float, run([*probe, "1", str(runs)], inputs).split()))
