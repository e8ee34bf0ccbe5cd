"""Runs the tools under measurement."""

import re
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from qgraph_export.errors import UserError

Command = Sequence[str | Path]

_POLL_SECONDS = 0.001
_MEMORY_FIELD = re.compile(r"(VmHWM|RssAnon):\s*(\d+)")


def python_module(name: str) -> list[str | Path]:
    """Returns the command that runs one of this package's modules in a process of its own."""
    return [sys.executable, "-P", "-m", f"{__package__}.{name}"]


def failure(command: Command, status: int | None, output: str = "") -> UserError:
    """Describes a command that failed, with the end of what it printed."""
    words = " ".join(map(str, command))
    return UserError(f"`{words}` ended with status {status}\n{output[-2000:]}".rstrip())


def run(command: Command, stdin: IO[bytes] | None = None) -> str:
    """Runs a command to its end and returns its standard output."""
    result = subprocess.run(command, stdin=stdin, capture_output=True, text=True, check=False)
    if result.returncode != 0:
        raise failure(command, result.returncode, result.stderr)
    return result.stdout


def wall_seconds(command: Command) -> float:
    """Returns how long a command takes, from its start to its exit."""
    start = time.perf_counter()
    run(command)
    return time.perf_counter() - start


def _children_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def cpu_seconds(command: Command) -> float:
    """Returns the processor time that a command takes, which other programs hardly affect."""
    before = _children_seconds()
    run(command)
    return _children_seconds() - before


@dataclass(frozen=True)
class Usage:
    """A command's processor time, and its peaks of resident bytes with and without mapped files."""

    seconds: float
    resident: int
    anonymous: int


def measure_usage(command: Command) -> Usage:
    """Runs a command, and samples its memory.

    The kernel keeps no peak of anonymous memory, and getrusage's includes this process's own.
    """
    peaks = {"VmHWM": 0, "RssAnon": 0}
    before = _children_seconds()
    with (
        tempfile.TemporaryFile("w+") as output,
        subprocess.Popen(command, stdout=output, stderr=output) as process,
    ):
        status = Path(f"/proc/{process.pid}/status")
        while process.poll() is None:
            for field, kib in _MEMORY_FIELD.findall(status.read_text()):
                peaks[field] = max(peaks[field], int(kib) * 1024)
            time.sleep(_POLL_SECONDS)
        if process.returncode != 0:
            output.seek(0)
            raise failure(command, process.returncode, output.read())
    return Usage(_children_seconds() - before, *peaks.values())
