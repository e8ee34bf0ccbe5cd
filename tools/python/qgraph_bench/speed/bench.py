"""What every part is given: the options, the machine's limits, and a way to time a row."""

import os
from argparse import Namespace
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from qgraph_export.errors import UserError
from qgraph_export.model import Array

from .. import machine
from ..compiler import Compiler
from ..engines import confined, evaluate, first, timed
from ..metrics import sqnr
from ..processes import Command
from ..programs import build_program, runtime_flags
from ..report import progress
from ..timing import Plan, block_milliseconds
from .limits import Gauge
from .results import Findings, Result, Series, Work

_READER = "reader"


@dataclass(frozen=True)
class Engine:
    """One setting of QGraph or of a peer."""

    name: str
    setting: str
    command: Command

    def timed(self, sample: Path, threads: int) -> "Engine":
        """Returns this engine with the command that times a sample."""
        return Engine(self.name, self.setting, timed(self.command, sample, threads))

    def check(self, sample: Path, expected: Array, least_sqnr: float) -> None:
        """Fails if the first result is too far from `expected`."""
        if not (decibels := sqnr(first(evaluate(self.command, sample, 1)), expected)) >= least_sqnr:
            raise UserError(f"{self.name}, {self.setting}: the result has {decibels:.1f} dB")


class Bench:
    """One run of the benchmark."""

    def __init__(self, options: Namespace) -> None:
        self.options = options
        self.compiler = Compiler(options.build / "bin")
        self.cache: Path = options.build.resolve() / "bench"
        self.plan = Plan(options.rounds, options.runs)
        self.findings = Findings(machine.processor(), len(os.sched_getaffinity(0)))
        self._gauges: dict[tuple[int, bool], Gauge] = {}

    def build(self, source: str, flags: Sequence[str | Path]) -> Path:
        """Compiles one of the programs in this folder."""
        flags = [*flags, "-fopenmp", "-lm"]
        return build_program(f"speed/{source}", self.cache / "programs", flags)

    def measure_limits(self) -> None:
        """Adds the limits of each number of threads."""
        for threads in self.options.threads:
            self._gauge(threads, avx2=False)

    def _gauge(self, threads: int, *, avx2: bool) -> Gauge:
        """Measures the limits when they are first needed."""
        if (threads, avx2) not in self._gauges:
            gauge = self._gauges[threads, avx2] = Gauge(self._limits_program, threads, avx2=avx2)
            self.findings.limits.append(gauge.limits)
        return self._gauges[threads, avx2]

    def compare(
        self,
        case: str,
        threads: int,
        engines: Sequence[Engine],
        work: Work,
        *,
        avx2: bool = False,
        repeats: int = 1,
        tokens: int | None = None,
    ) -> Result:
        """Times engines in alternating blocks. Each of their runs does the work `repeats` times."""
        gauge = self._gauge(threads, avx2=avx2)
        commands = {
            str(index): confined(engine.command, threads, avx2=avx2)
            for index, engine in enumerate(engines)
        }
        if work.streamed_bytes:
            # Bandwidth changes with the load on a shared host, so it is measured in turn.
            commands[_READER] = gauge.reader
        blocks = block_milliseconds(commands, self.plan)
        limits = gauge.limits_beside(blocks.pop(_READER)) if _READER in blocks else gauge.limits
        series = [
            Series(engine.name, engine.setting, [each / repeats for each in values])
            for engine, values in zip(engines, blocks.values(), strict=True)
        ]
        result = Result(case, threads, series, tokens=tokens)
        result.share = limits.share(work, result.ours.median)
        progress(f"{case}, {threads} thread(s): {result.ours.median:.3f} ms, {result.ratio:.2f}x")
        return result

    @cached_property
    def _limits_program(self) -> Path:
        return self.build("limits.c", runtime_flags(self.options.build))
