"""Shows that a runtime's tests catch faults that are introduced on purpose.

A table is a JSON object. "targets" are what to build of the runtimes' own project, "tests" is a
CTest pattern, and each of "mutations" has a "name", and replaces "old", which must occur once
in "file", by "new". Only a copy of the sources changes.
"""

import argparse
import json
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
FOLDERS = ("include/qrt", "lib/Runtime", "test")


def run(*command):
    return subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)


def require(*command):
    result = run(*command)
    if result.returncode != 0:
        sys.exit(f"{result.stdout}\nerror: {command[0]} failed")


def copy_if_changed(source, target):
    """A changed file gets a new time, so that a kept build is neither stale nor redone."""
    if not Path(target).exists() or Path(source).read_bytes() != Path(target).read_bytes():
        shutil.copy(source, target)


def find_failure(table, build):
    """Builds and tests. Gives the first line that tells of a failure, or None."""
    require("cmake", "--build", build, "--target", *table["targets"])
    result = run(
        "ctest",
        "--test-dir",
        build,
        "-R",
        table["tests"],
        "--no-tests=error",
        "--output-on-failure",
    )
    if result.returncode == 0:
        return None
    lines = result.stdout.splitlines()
    return next((line for line in lines if "FAIL" in line or "double: " in line), result.stdout)


def is_caught(mutation, table, source, build):
    path = source / mutation["file"]
    original = path.read_text()
    if original.count(mutation["old"]) != 1:
        sys.exit(f"error: expected {mutation['old']!r} once in {mutation['file']}")
    path.write_text(original.replace(mutation["old"], mutation["new"]))
    try:
        failure = find_failure(table, build)
    finally:
        path.write_text(original)
    name = mutation["name"]
    print(f"caught {name}\n       {failure}" if failure else f"MISSED {name}", flush=True)
    return failure is not None


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", type=Path)
    parser.add_argument("--folder", type=Path, default=ROOT / "build/mutations")
    arguments = parser.parse_args()
    table = json.loads(arguments.table.read_text())
    source, build = arguments.folder / "source", arguments.folder / "build"
    for folder in FOLDERS:
        shutil.copytree(
            ROOT / folder, source / folder, copy_function=copy_if_changed, dirs_exist_ok=True
        )
    options = ("-DQRT_BUILD_TESTS=ON", "-DQRT_BUILD_CUDA=OFF")
    require("cmake", "-S", source / "lib/Runtime", "-B", build, *options)
    if failure := find_failure(table, build):
        sys.exit(f"error: the tests fail without a mutation: {failure}")
    caught = [is_caught(mutation, table, source, build) for mutation in table["mutations"]]
    print(f"{sum(caught)} of {len(caught)} mutations were caught")
    return 0 if all(caught) else 1


if __name__ == "__main__":
    sys.exit(main())
