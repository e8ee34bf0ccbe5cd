#!/usr/bin/env python3
"""Puts one mistake at a time into a copy of the Ascend runtime, which the tests must notice."""

import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[3]
PROGRAMS = ["qrt-conformance-ascend-double", "qrt-ascend-checks"]

# A mistake: its file under lib/Runtime, the right text and the wrong one.
MISTAKES = {
    "a flipped offset sign": ("Ascend/Packed.cpp", "toHalf(offset)", "toHalf(-offset)"),
    "a flipped input zero point": (
        "Ascend/Dense.cpp",
        "start - layer.spec.input.zero_point",
        "start + layer.spec.input.zero_point",
    ),
    "swapped halves of a byte": ("Ascend/Packed.cpp", "at % 2 * 4", "(1 - at % 2) * 4"),
    "no transpose of linear weights": (
        "Ascend/Dense.cpp",
        "kTransposesWeights = true",
        "kTransposesWeights = false",
    ),
    # The shapes of the next two still fit, so only the results can tell.
    "no transpose of experts": (
        "Ascend/Moe.cpp",
        ".permute({0, 2, 1})",
        ".reshape({slots.size(), depth, columns})",
    ),
    "no transpose of an image": (
        "Ascend/Dense.cpp",
        ".permute({0, 1, 4, 2, 3})",
        ".reshape({batch, 1, width, y.input, x.input})",
    ),
    "no synchronize before a copy": (
        "Device/DeviceContext.cpp",
        "the stream.\n  QRT_TRY(wait());",
        "the stream.",
    ),
    "no synchronize before a free": ("Ascend/Cann.cpp", "loaded.synchronizeDevice.call()", "0"),
    "a leaked executor": ("Ascend/Queue.cpp", "cann().destroyExecutor.call(executor)", "(void)0"),
}


def run_tests(build: Path) -> str | None:
    """Builds and runs the tests, and gives their first complaint."""
    command = ["cmake", "--build", str(build), "--target", *PROGRAMS]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    command = ["ctest", "--test-dir", str(build), "-R", "ascend", "--no-tests=error", "-V"]
    result = subprocess.run(command, check=False, capture_output=True, text=True)
    if result.returncode == 0:
        return None
    complaint = re.search("(FAIL |CANN double: ).*", result.stdout)
    return complaint[0] if complaint else result.stdout


def main() -> int:
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder)
        for part in ["include", "lib/Runtime", "test"]:
            shutil.copytree(ROOT / part, copy / part, symlinks=True)
        runtime, build = copy / "lib/Runtime", copy / "build"
        options = ["-DQRT_BUILD_TESTS=ON", "-DQRT_BUILD_CUDA=OFF", "--log-level=WARNING"]
        subprocess.run(["cmake", "-S", runtime, "-B", build, *options], check=True)
        if complaint := run_tests(build):
            sys.exit(f"the tests fail without a mistake: {complaint}")

        missed = 0
        for name, (file, right, wrong) in MISTAKES.items():
            source = runtime / file
            original = source.read_text()
            if original.count(right) != 1:
                sys.exit(f"expected '{right}' once in {file}")
            source.write_text(original.replace(right, wrong))
            complaint = run_tests(build)
            source.write_text(original)
            print(f"caught {name}: {complaint}" if complaint else f"MISSED {name}", flush=True)
            missed += not complaint
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main())
