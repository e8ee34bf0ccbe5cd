"""Measures the machine's int8 peak, and the speed at which it reads memory."""

import statistics
from dataclasses import replace
from pathlib import Path

from .. import machine
from ..engines import confined
from ..processes import Command, run
from ..report import progress
from ..timing import Plan, block_milliseconds
from .results import Limits

_STREAMS = (1, 4, 8, 16)
_CACHES_READ, _FEWEST_BYTES = 4, 1 << 27
_PLAN = Plan(rounds=5)


class Gauge:
    """The limits of some threads, on the instruction set that the runtime picks there."""

    def __init__(self, program: Path, threads: int, *, avx2: bool) -> None:
        progress(f"measuring the limits of {threads} thread(s)")
        self._bytes = max(_FEWEST_BYTES, _CACHES_READ * machine.last_level_cache_bytes())
        base = confined([program], threads, avx2=avx2)
        isa, count = run([*base, "isa"]).split()
        reads = {str(n): [*base, "read", *map(str, (threads, self._bytes, n))] for n in _STREAMS}
        peak = {"peak": [*base, "peak", str(threads)]} if int(count) else {}
        blocks = block_milliseconds(reads | peak, _PLAN)
        fastest = min(reads, key=lambda name: statistics.median(blocks[name]))
        self.reader: Command = reads[fastest]
        # Nothing can make that loop faster than the cores allow, so its best block counts.
        multiply_adds = threads * int(count) / min(blocks["peak"]) * 1e3 if peak else None
        self.limits = Limits(threads, isa, multiply_adds, self._bandwidth(blocks[fastest]))

    def limits_beside(self, blocks: list[float]) -> Limits:
        """Returns the limits, with the bandwidth that `reader` reached in these blocks."""
        return replace(self.limits, streamed_bytes=self._bandwidth(blocks))

    def _bandwidth(self, blocks: list[float]) -> float:
        return self._bytes / statistics.median(blocks) * 1e3
