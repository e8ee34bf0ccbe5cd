"""Times several engines in alternating blocks, with all but one suspended.

Each engine is a process that prints `ready` once it is warm. For each line `COUNT` that it then
reads, it runs the model that many times and prints the milliseconds of each run on one line.
"""

import ctypes
import math
import os
import signal
import statistics
import subprocess
import sys
import time
import timeit
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass

from .processes import Command, failure

# Runs that are thrown away after each resumption, while caches fill and thread pools wake.
_WARM_UP_RUNS = 5
_WARM_UP_SECONDS = 0.2
_BLOCK_MILLISECONDS = 60
_ROUNDS, _FEWEST_ROUNDS = 11, 3
_COMPARISON_MILLISECONDS = 3000
_PR_SET_PDEATHSIG = 1


@dataclass(frozen=True)
class Plan:
    """How many blocks each engine runs, and how many runs a block has. None fits the number."""

    rounds: int | None = None
    runs: int | None = None


class _Engine:
    """A started engine, which is suspended except while it runs a block."""

    def __init__(self, command: Command, cleanup: ExitStack) -> None:
        prctl = ctypes.CDLL(None).prctl
        self._command = command
        self._process = subprocess.Popen(
            command,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            # A suspended engine would otherwise outlive a benchmark that is killed.
            preexec_fn=lambda: prctl(_PR_SET_PDEATHSIG, int(signal.SIGKILL)),
        )
        cleanup.enter_context(self._process)
        cleanup.callback(self._process.kill)

    def wait_until_ready(self) -> None:
        while self._read_line() != "ready":
            pass
        self._suspend()

    def time_block(self, runs: int) -> list[float]:
        assert self._process.stdin
        self._process.send_signal(signal.SIGCONT)
        # If the engine has died, reading reports which one and how.
        with suppress(BrokenPipeError):
            os.write(self._process.stdin.fileno(), b"%d\n" % runs)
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
def _start_all(commands: Mapping[str, Command]) -> Iterator[dict[str, _Engine]]:
    """Lets the engines load at the same time."""
    with ExitStack() as cleanup:
        engines = {name: _Engine(command, cleanup) for name, command in commands.items()}
        for engine in engines.values():
            engine.wait_until_ready()
        yield engines


def serve_blocks(run: Callable[[], object]) -> None:
    """Makes this process an engine."""
    timer = timeit.Timer(run)
    deadline = time.perf_counter() + _WARM_UP_SECONDS
    while time.perf_counter() < deadline:
        run()
    print("ready", flush=True)
    for line in sys.stdin:
        seconds = [timer.timeit(1) for _ in range(int(line))]
        print(*[each * 1e3 for each in seconds], flush=True)


def block_milliseconds(commands: Mapping[str, Command], plan: Plan) -> dict[str, list[float]]:
    """Returns the median run of each of each engine's blocks, in the order of the rounds."""
    with _start_all(commands) as engines:
        estimates = {engine: _estimate_milliseconds(engine) for engine in engines.values()}
        runs = {e: plan.runs or math.ceil(_BLOCK_MILLISECONDS / ms) for e, ms in estimates.items()}
        round_milliseconds = sum(runs[engine] * ms for engine, ms in estimates.items())
        rounds = int(_COMPARISON_MILLISECONDS / round_milliseconds)
        rounds = plan.rounds or min(max(rounds, _FEWEST_ROUNDS), _ROUNDS)

        def measure(engine: _Engine) -> list[float]:
            # A run that is longer than a block warms itself.
            discarded = min(_WARM_UP_RUNS, int(_BLOCK_MILLISECONDS / estimates[engine]))
            return [statistics.median(engine.time_block(discarded + runs[engine])[discarded:])]

        return _alternate(engines, rounds, measure)


def _estimate_milliseconds(engine: _Engine) -> float:
    (first,) = engine.time_block(1)
    return first if first > _BLOCK_MILLISECONDS else min(engine.time_block(_WARM_UP_RUNS))


def median_milliseconds(
    commands: Mapping[str, Command], rounds: int, runs: int
) -> dict[str, float]:
    """Returns each engine's median over `rounds` blocks of `runs` runs."""
    blocks = block_milliseconds(commands, Plan(rounds, runs))
    return {name: statistics.median(values) for name, values in blocks.items()}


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

    with _start_all(commands) as engines:
        return {name: min(values) for name, values in _alternate(engines, rounds, measure).items()}


def _alternate(
    engines: Mapping[str, _Engine], rounds: int, measure: Callable[[_Engine], list[float]]
) -> dict[str, list[float]]:
    times: dict[str, list[float]] = {name: [] for name in engines}
    order = list(engines)
    for _ in range(rounds):
        for name in order:
            times[name] += measure(engines[name])
        # No engine keeps one place in the round.
        order.append(order.pop(0))
    return times


def least_thread_seconds(works: Sequence[Callable[[], object]], rounds: int) -> list[float]:
    """Returns the processor time that each work takes on this thread, in its fastest round."""
    timers = [timeit.Timer(work, timer=time.thread_time) for work in works]
    times = [[timer.timeit(1) for timer in timers] for _ in range(rounds)]
    return list(map(min, zip(*times, strict=True)))
