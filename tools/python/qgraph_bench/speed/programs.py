"""Builds the benchmark's C programs."""

from collections.abc import Sequence
from pathlib import Path

from qgraph_export.errors import UserError

from ..processes import run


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
