"""Runs each `EXPORT:` line of a test as a quant-export command line, and prints its status.

A line `SETUP: FUNCTION` calls that function of fixtures.py.
"""

import runpy
import shlex
import sys
from pathlib import Path

from qgraph_export.commands import main, silence_libraries

test = Path(sys.argv[1])
sys.stderr = sys.stdout
silence_libraries()
for line in test.read_text().splitlines():
    kind, _, rest = line.partition(": ")
    if kind == "SETUP":
        runpy.run_path(str(Path(__file__).with_name("fixtures.py")))[rest]()
    elif kind == "EXPORT":
        words = [word.replace("%S", str(test.parent)) for word in shlex.split(rest)]
        print(f"status {main(words)}", flush=True)
