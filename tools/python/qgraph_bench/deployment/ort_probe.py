"""ONNX Runtime's side of probe.c: `MODEL INPUT THREADS RUNS`.

Prints the milliseconds to create the session, and the peak of resident KiB above what the process
held once Python, NumPy, ONNX Runtime and the input were loaded.
"""

import sys
import time
from pathlib import Path

from ..ort_run import create_session, session_options, split_samples


def _kib(field: str) -> int:
    return int(Path("/proc/self/status").read_text().partition(f"{field}:")[2].split()[0])


def main() -> None:
    """Loads the model once, and runs it."""
    model, samples, threads, runs = sys.argv[1:]
    sample = split_samples(samples)[0]
    before = _kib("VmRSS")
    start = time.perf_counter()
    session = create_session(model, session_options(int(threads)))
    milliseconds = (time.perf_counter() - start) * 1e3
    for _ in range(int(runs)):
        session.run(None, sample)
    print(milliseconds, _kib("VmHWM") - before)


if __name__ == "__main__":
    main()
