"""Installs pinned requirements on first use. Needs only the standard library."""

import fcntl
import hashlib
import os
import platform
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import NoReturn

from .errors import UserError, explained

PACKAGE_ROOT = Path(__file__).resolve().parents[1]
# Names the folder of quant-run and quant-opt.
TOOLS_VARIABLE = "QGRAPH_BIN"
_OLDEST_PYTHON = (3, 11)


def cache_folder() -> Path:
    """Returns `$QGRAPH_CACHE`, else `qgraph` in the user's cache folder."""
    if chosen := os.environ.get("QGRAPH_CACHE"):
        return Path(chosen).expanduser().resolve()
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache").resolve() / "qgraph"


@dataclass(frozen=True)
class Environment:
    """A virtual environment that holds `requirements` and also sees the packages of `base`.

    With a base, the requirements must list every further package that is needed.
    """

    name: str
    requirements: Path
    base: "Environment | None" = None

    @property
    def folder(self) -> Path:
        """Depends on the pins and the interpreter, so that no stale environment is ever used."""
        key = [self.requirements.read_text(), platform.python_version(), platform.machine()]
        key.append(str(self.base.folder) if self.base else "")
        return cache_folder() / f"{self.name}-{hashlib.sha256(repr(key).encode()).hexdigest()[:12]}"

    @property
    def python(self) -> Path:
        """The environment's interpreter."""
        return self.folder / "bin" / "python"

    def is_installed(self) -> bool:
        """Whether an installation ran to its end."""
        return self._marker.exists() and self.python.exists()

    def install(self) -> None:
        """Installs the environment unless it is complete. Concurrent callers wait for the first."""
        if self.base:
            self.base.install()
        if self.is_installed():
            return
        if sys.version_info[:2] < _OLDEST_PYTHON:
            raise UserError(f"Python 3.11 or later is needed; this is {platform.python_version()}")
        with explained(f"install into '{self.folder}' (QGRAPH_CACHE chooses the place)"):
            self.folder.parent.mkdir(parents=True, exist_ok=True)
            with self.folder.with_suffix(".lock").open("w") as lock:
                fcntl.flock(lock, fcntl.LOCK_EX)
                if not self.is_installed():
                    self._create()

    def run(self, arguments: list[str]) -> NoReturn:
        """Replaces this process with the environment's `python ARGUMENTS`."""
        self.install()
        # -P keeps a file in the working folder, say timm.py, from shadowing a package.
        command = [str(self.python), "-P", *arguments]
        paths = [str(PACKAGE_ROOT), *filter(None, [os.environ.get("PYTHONPATH")])]
        variables = {
            **os.environ,
            "PYTHONPATH": os.pathsep.join(paths),
            # Without cached bytecode PyTorch takes several times as long to import.
            "PYTHONDONTWRITEBYTECODE": "",
            "PYTHONPYCACHEPREFIX": str(cache_folder() / "bytecode"),
        }
        os.execve(command[0], command, variables)

    @property
    def _marker(self) -> Path:
        return self.folder / "installed"

    @property
    def _site_packages(self) -> Path:
        return next(self.folder.glob("lib/python*/site-packages"))

    def _create(self) -> None:
        print(f"Installing the {self.name} packages into {self.folder}, once.", file=sys.stderr)
        shutil.rmtree(self.folder, ignore_errors=True)
        _run(
            [sys.executable, "-m", "venv", str(self.folder)],
            "cannot create a virtual environment (on Debian, install python3-venv)",
        )
        pip = [str(self.python), "-I", "-m", "pip", "install", "--no-compile"]
        if self.base:
            (self._site_packages / "base.pth").write_text(f"{self.base._site_packages}\n")
            # A package may ask for other versions than the base has, and would get its own copies.
            pip.append("--no-deps")
        _run([*pip, "-r", str(self.requirements)], f"cannot install {self.requirements}")
        self._marker.touch()


def _run(command: list[str], failure: str) -> None:
    """Shows the command's progress on a terminal, and its last words if it fails."""
    shown = sys.stderr if sys.stderr.isatty() else subprocess.DEVNULL
    result = subprocess.run(command, stdout=shown, stderr=subprocess.PIPE, text=True, check=False)
    if result.returncode != 0:
        lines = [line for line in result.stderr.splitlines() if line.strip()]
        raise UserError(f"{failure}: {lines[-1]}" if lines else failure)


EXPORT = Environment("export", Path(__file__).resolve().with_name("requirements.txt"))
