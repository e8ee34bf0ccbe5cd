"""Times several engines in alternating blocks, with all but one suspended.

Each engine is a process that prints `ready` once it is warm. For each line `COUNT` that it then
reads, it runs the model that many times and prints the milliseconds of each run on one line.
"""

import ctypes
import os
import signal
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager

from .processes import Command, failure

# Runs that are thrown away after each resumption, while caches fill and thread pools wake.
_WARM_UP_RUNS = 5
_PR_SET_PDEATHSIG = 1


class _Engine:
    """A started engine, which is suspended except while it runs a block."""

    def __init__(self, command: Command, process: subprocess.Popen[str]) -> None:
        self._command = command
        self._process = process
        while self._read_line() != "ready":
            pass
        self._suspend()

    def time_block(self, runs: int) -> list[float]:
        assert self._process.stdin
        self._process.send_signal(signal.SIGCONT)
        print(runs, file=self._process.stdin, flush=True)
        times = [float(word) for word in self._read_line().split()]
        self._suspend()
        return times

    def processor_milliseconds(self) -> float:
        clock = ctypes.c_int()
        if ctypes.CDLL(None).clock_getcpuclockid(self._process.pid, ctypes.byref(clock)):
            raise failure(self._command, self._process.wait())
        return time.clock_gettime(clock.value) * 1e3

    def _read_line(self) -> str:
        assert self._process.stdout
        line: str = self._process.stdout.readline()
        if not line:
            raise failure(self._command, self._process.wait())
        return line.strip()

    def _suspend(self) -> None:
        """Returns only once every thread has stopped, since a pool spins while it is idle."""
        self._process.send_signal(signal.SIGSTOP)
        os.waitid(os.P_PID, self._process.pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT)


@contextmanager
def _start(command: Command) -> Iterator[_Engine]:
    prctl = ctypes.CDLL(None).prctl
    with subprocess.Popen(
        command,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
        # A suspended engine would otherwise outlive a benchmark that is killed.
        preexec_fn=lambda: prctl(_PR_SET_PDEATHSIG, int(signal.SIGKILL)),
    ) as process:
        try:
            yield _Engine(command, process)
        finally:
            process.kill()


def serve_blocks(run: Callable[[], object]) -> None:
    """Makes this process an engine."""

    def milliseconds() -> float:
        start = time.perf_counter()
        run()
        return (time.perf_counter() - start) * 1e3

    for _ in range(2 * _WARM_UP_RUNS):
        run()
    print("ready", flush=True)
    for line in sys.stdin:
        print(*[milliseconds() for _ in range(int(line))], flush=True)


def median_milliseconds(
    commands: Mapping[str, Command], rounds: int, runs: int
) -> dict[str, float]:
    """Returns each engine's median over `rounds` blocks of `runs` runs."""
    times = _alternate(
        commands, rounds, lambda engine: engine.time_block(_WARM_UP_RUNS + runs)[_WARM_UP_RUNS:]
    )
    return {name: statistics.median(values) for name, values in times.items()}


def least_milliseconds(
    commands: Mapping[str, Command], rounds: int, runs: int, threads: int
) -> dict[str, float]:
    """Returns the time of a run that other programs disturb least, for engines of `threads`.

    For one thread that is the mean processor time in the fastest block, and else the fastest run.
    """

    def measure(engine: _Engine) -> list[float]:
        before = engine.processor_milliseconds()
        times = engine.time_block(runs)
        return times if threads > 1 else [(engine.processor_milliseconds() - before) / runs]

    return {name: min(values) for name, values in _alternate(commands, rounds, measure).items()}


def _alternate(
    commands: Mapping[str, Command], rounds: int, measure: Callable[[_Engine], list[float]]
) -> dict[str, list[float]]:
    times: dict[str, list[float]] = {name: [] for name in commands}
    with ExitStack() as stack:
        engines = [(name, stack.enter_context(_start(line))) for name, line in commands.items()]
        for _ in range(rounds):
            for name, engine in engines:
                times[name] += measure(engine)
            # No engine keeps one place in the round.
            engines.append(engines.pop(0))
    return times
