"""Runs the tools under measurement."""

import re
import resource
import subprocess
import sys
import tempfile
import time
import timeit
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from qgraph_export.errors import UserError

Command = Sequence[str | Path]

_POLL_SECONDS = 0.001
_MEMORY_FIELD = re.compile(r"(VmHWM|RssAnon):\s*(\d+)")


def peer_command(name: str) -> list[str | Path]:
    """Returns the command that runs a module of `peers` in a process of its own."""
    return [sys.executable, "-P", "-m", f"{__package__}.peers.{name}"]


def failure(command: Command, status: int | None, output: str = "") -> UserError:
    """Describes a command that failed, with the end of what it printed."""
    words = " ".join(map(str, command))
    return UserError(f"`{words}` ended with status {status}\n{output[-2000:]}".rstrip())


def run(command: Command, stdin: bytes | None = None) -> str:
    """Runs a command to its end and returns its standard output."""
    result = subprocess.run(command, input=stdin, capture_output=True, check=False)
    if result.returncode != 0:
        raise failure(command, result.returncode, result.stderr.decode())
    return result.stdout.decode()


def _children_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def least_cpu_seconds(command: Command) -> float:
    """Returns the least processor time of a few runs, which other programs hardly affect."""
    return min(timeit.repeat(lambda: run(command), timer=_children_seconds, repeat=3, number=1))


@dataclass(frozen=True)
class Usage:
    """What a command took, and what it printed."""

    # Of processor time.
    seconds: float
    # Peaks of resident bytes, with and without mapped files.
    resident: int
    anonymous: int
    wall_seconds: float
    output: str


def measure_usage(command: Command, poll_seconds: float = _POLL_SECONDS) -> Usage:
    """Runs a command, and samples its memory.

    The kernel keeps no peak of anonymous memory, and getrusage's includes this process's own.
    """
    peaks = {"VmHWM": 0, "RssAnon": 0}
    before, start = _children_seconds(), time.perf_counter()
    with (
        tempfile.TemporaryFile("w+") as output,
        subprocess.Popen(command, stdout=output, stderr=output) as process,
    ):
        status = Path(f"/proc/{process.pid}/status")
        while process.poll() is None:
            for field, kib in _MEMORY_FIELD.findall(status.read_text()):
                peaks[field] = max(peaks[field], int(kib) * 1024)
            time.sleep(poll_seconds)
        wall = time.perf_counter() - start
        output.seek(0)
        printed = output.read()
    if process.returncode != 0:
        raise failure(command, process.returncode, printed)
    return Usage(_children_seconds() - before, peaks["VmHWM"], peaks["RssAnon"], wall, printed)


def own_memory(field: str) -> int:
    """Returns the bytes of one field of this process's status, such as VmRSS."""
    return 1024 * int(Path("/proc/self/status").read_text().partition(f"{field}:")[2].split()[0])
