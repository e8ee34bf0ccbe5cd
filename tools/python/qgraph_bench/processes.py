"""Runs the tools under measurement."""

import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path
from typing import IO

from qgraph_export.errors import UserError

Command = Sequence[str | Path]

_POLL_SECONDS = 0.001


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


def cpu_seconds(command: Command) -> float:
    """Returns the processor time that a command takes, which other programs hardly affect."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    run(command)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def peak_anonymous_bytes(command: Command) -> int:
    """Returns a command's peak of resident memory that no file backs.

    The kernel keeps a peak only with mapped files included, so this one is sampled.
    """
    peak = 0
    with (
        tempfile.TemporaryFile("w+") as output,
        subprocess.Popen(command, stdout=output, stderr=output) as process,
    ):
        status = Path(f"/proc/{process.pid}/status")
        while process.poll() is None:
            for line in status.read_text().splitlines():
                if line.startswith("RssAnon:"):
                    peak = max(peak, int(line.split()[1]) * 1024)
            time.sleep(_POLL_SECONDS)
        if process.returncode != 0:
            output.seek(0)
            raise failure(command, process.returncode, output.read())
    return peak
