"""Quantizes with ONNX Runtime and runs the result once: the arguments of ort_quantize, then INPUT.

Prints the seconds that took, and the bytes of anonymous memory that the process held before.
"""

import os
import sys
import time

import numpy as np

from .. import ort_quantize
from ..ort_run import create_session, session_options
from ..processes import own_memory


def main() -> None:
    """Uses as many threads as the process has CPUs."""
    sample, output = dict(np.load(sys.argv.pop())), sys.argv[2]
    imported = own_memory("RssAnon")
    start = time.perf_counter()
    ort_quantize.main()
    create_session(output, session_options(len(os.sched_getaffinity(0)))).run(None, sample)
    print(time.perf_counter() - start, imported)


if __name__ == "__main__":
    main()
