"""Runs each `EXPORT:` line of a test as a quant-export command line, and prints its status.

A line `SETUP: FUNCTION` calls that function of fixtures.py. A line `CASE: NAME WORDS` exports to
NAME.mlir, with an example in NAME.in.npz and NAME.out.npz, and `FACTORIES: FILE` does that for each
entry of that file's `FACTORIES`. Their tests compare the results, so these skip the export's check.
"""

import runpy
import shlex
import sys
from pathlib import Path

from qgraph_export.commands import main, silence_libraries


def export_case(name: str, *words: str) -> None:
    examples = ["--example-input", f"{name}.in.npz", "--example-output", f"{name}.out.npz"]
    if main([*words, "--no-check", "-o", f"{name}.mlir", *examples]):
        sys.exit(1)


test = Path(sys.argv[1])
sys.stderr = sys.stdout
silence_libraries()
for line in test.read_text().splitlines():
    kind, _, rest = line.partition(": ")
    if kind not in ("SETUP", "EXPORT", "CASE", "FACTORIES"):
        continue
    words = [word.replace("%S", str(test.parent)) for word in shlex.split(rest)]
    if kind == "SETUP":
        runpy.run_path(str(Path(__file__).with_name("fixtures.py")))[rest]()
    elif kind == "EXPORT":
        print(f"status {main(words)}", flush=True)
    elif kind == "CASE":
        export_case(*words)
    else:
        for name in runpy.run_path(words[0])["FACTORIES"]:
            export_case(name, f"{words[0]}:{name}")
