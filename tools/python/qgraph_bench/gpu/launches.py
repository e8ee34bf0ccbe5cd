"""Lists the kernels of a run, as PyTorch's profiler sees them."""

import json
import re
import tempfile
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import torch

from .devices import Device, Work

_CATEGORIES = ("kernel", "gpu_memcpy", "gpu_memset")
_NAME_WIDTH = 110
_LISTED_KERNELS = 25


@dataclass(frozen=True)
class Launch:
    """A kernel, copy or fill. Times are in microseconds."""

    name: str
    start: float
    duration: float
    # By how much it moves the end of the work so far. Kernels may overlap, or leave gaps.
    advance: float
    geometry: str


def record(device: Device, work: Work) -> list[Launch]:
    """Returns the launches of the second of two runs, in order."""
    with torch.profiler.profile(activities=[device.activity]) as profiler:
        device.milliseconds(work, 2)
    with tempfile.TemporaryDirectory() as folder:
        trace = Path(folder) / "trace.json"
        profiler.export_chrome_trace(str(trace))
        return read_trace(trace)


def read_trace(trace: Path) -> list[Launch]:
    """Returns the second half of the launches in a Chrome trace."""
    events = json.loads(trace.read_bytes())["traceEvents"]
    events = sorted((e for e in events if e.get("cat") in _CATEGORIES), key=lambda e: e["ts"])
    events = events[len(events) // 2 :]
    launches, end = [], 0.0
    for event in events:
        start, details = event["ts"] - events[0]["ts"], event.get("args", {})
        advance = max(start + event["dur"] - end, 0)
        end += advance
        name = re.sub(r"^void |\(anonymous namespace\)::", "", event["name"])
        geometry = " ".join(f"{k}={details[k]}" for k in ("grid", "block", "bytes") if k in details)
        launches.append(Launch(name, start, event["dur"], advance, geometry))
    return launches


def by_name(launches: Sequence[Launch]) -> str:
    """Returns a table of the kernels that take longest."""
    groups: dict[str, list[Launch]] = defaultdict(list)
    for launch in launches:
        groups[launch.name[:_NAME_WIDTH]].append(launch)
    rows = sorted(groups.items(), key=lambda row: -sum(each.advance for each in row[1]))
    if others := [each for _, group in rows[_LISTED_KERNELS:] for each in group]:
        rows[_LISTED_KERNELS:] = [("others", others)]
    lines = ["advance us  duration us  count  kernel"]
    for name, group in (*rows, ("all", launches)):
        advance, duration = sum(e.advance for e in group), sum(e.duration for e in group)
        lines.append(f"{advance:10.1f} {duration:12.1f} {len(group):6}  {name}")
    return "\n".join(lines)


def in_order(launches: Sequence[Launch]) -> str:
    """Returns a line for each launch."""
    lines = (
        f"{each.start:10.1f} {each.advance:11.1f} {each.duration:12.1f}  "
        f"{each.name[:_NAME_WIDTH]}  {each.geometry}"
        for each in launches
    )
    return "\n".join(["  start us  advance us  duration us  kernel", *lines])
