"""Builds the benchmark's C programs, and decides where each engine runs."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from qgraph_export.errors import UserError

from ..processes import Command, run


@dataclass(frozen=True)
class Engine:
    """One setting of QGraph or of a peer."""

    name: str
    setting: str
    command: Command

    def with_options(self, *options: str) -> "Engine":
        """Returns this engine with a longer command."""
        return Engine(self.name, self.setting, [*self.command, *options])


def build_program(name: str, folder: Path, flags: Sequence[str | Path]) -> Path:
    """Compiles one of this package's C programs into a folder."""
    folder.mkdir(parents=True, exist_ok=True)
    source = Path(__file__).with_name(f"{name}.c")
    run(["cc", "-O2", "-fopenmp", source, *flags, "-lm", "-o", folder / name])
    return folder / name


def runtime_flags(build: Path) -> list[str | Path]:
    """Returns the flags that link a program to the CPU runtime in a build folder."""
    archive = build / "lib" / "Runtime" / "libqrt_cpu.a"
    if not archive.exists():
        raise UserError(f"there is no '{archive}': run tools/dev build")
    return [f"-I{Path(__file__).resolve().parents[4] / 'include'}", archive]


def library_flags(folder: Path, *names: str) -> list[str]:
    """Returns the flags that link a program to shared libraries in a folder."""
    return [f"-L{folder}", f"-Wl,-rpath,{folder}", *(f"-l{name}" for name in names)]


def confined(command: Command, threads: int, *, avx2: bool = False) -> Command:
    """Returns a command that runs on the first `threads` CPUs, and with `avx2` on no more."""
    cpus = sorted(os.sched_getaffinity(0))
    if threads > len(cpus):
        raise UserError(f"{threads} threads need as many CPUs, but there are {len(cpus)}")
    variables = ["env", "QRT_ISA=avx2", "ONEDNN_MAX_CPU_ISA=AVX2"] if avx2 else []
    return ["taskset", "--cpu-list", ",".join(map(str, cpus[:threads])), *variables, *command]
