"""ONNX Runtime's side of probe.c: `MODEL INPUT RUNS`.

Prints the milliseconds to create the session, and the peak of resident KiB above what the process
held once Python, NumPy, ONNX Runtime and the input were loaded.
"""

import sys
import time

import numpy as np

from ...processes import own_memory
from .run import create_session


def main() -> None:
    """Loads the model once, and runs it on one thread."""
    model, samples, runs = sys.argv[1:]
    sample = dict(np.load(samples))
    before = own_memory("VmRSS")
    start = time.perf_counter()
    session = create_session(model, threads=1)
    milliseconds = (time.perf_counter() - start) * 1e3
    for _ in range(int(runs)):
        session.run(None, sample)
    print(milliseconds, (own_memory("VmHWM") - before) // 1024)


if __name__ == "__main__":
    main()
