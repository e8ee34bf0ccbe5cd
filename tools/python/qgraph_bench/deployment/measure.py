"""Compiles a model, and compares loading and running it from C with ONNX Runtime."""

import statistics
from pathlib import Path

import numpy as np

from ..compiler import Compiler
from ..processes import peer_command, run
from ..report import Row

MEMORY_RATIO = 0.5

_PROCESSES = 9
_RUNS = "10"
_THREADS = "1"


def link(program: str, folder: Path) -> Path:
    """Builds one of this package's C programs against the model `net` in a folder."""
    sources = [Path(__file__).with_name(name) for name in (f"{program}.c", "allocations.c")]
    library = [f"-I{folder}", f"-L{folder}", "-lnet", "-Wl,-rpath,$ORIGIN"]
    run(["cc", "-O2", *sources, *library, "-o", folder / program])
    return folder / program


def measure(
    compiler: Compiler, model: Path, peer_model: Path, sample: Path, folder: Path
) -> list[Row]:
    """Takes medians over fresh processes, which both sides start in turn."""
    probe = link("probe", compiler.compile(model, folder))
    raw = folder / "inputs.bin"
    raw.write_bytes(b"".join(array.tobytes() for array in np.load(sample).values()))
    peer = [*peer_command("ort.probe"), peer_model, sample, _THREADS, _RUNS]
    rounds = []
    for _ in range(_PROCESSES):
        with raw.open("rb") as inputs:
            ours = run([probe, folder / "net.weights", _THREADS, _RUNS], stdin=inputs)
        rounds.append([float(word) for word in (ours + run(peer)).split()])
    load, peak, _, peer_load, peer_peak = map(statistics.median, zip(*rounds, strict=True))
    allocations = max(int(each[2]) for each in rounds)
    return [
        Row(
            "Time to load the compiled model",
            f"{load:.1f} ms ({load / peer_load:.2f}x)",
            f"{peer_load:.1f} ms",
            "≤ 1x",
            load <= peer_load,
        ),
        Row(
            "Peak memory to load and run it",
            f"{peak / 1024:.1f} MiB ({peak / peer_peak:.2f}x)",
            f"{peer_peak / 1024:.1f} MiB",
            f"≤ {MEMORY_RATIO}x",
            peak <= MEMORY_RATIO * peer_peak,
        ),
        Row("Allocations after its first run", str(allocations), target="0", met=allocations == 0),
    ]
