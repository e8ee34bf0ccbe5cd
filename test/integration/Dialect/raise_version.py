"""Sets the dialect's version to 99 in each bytecode file that is named."""

import sys
from pathlib import Path

# Section 7 holds a dialect's version. Its length and the version are varints,
# which store a small n as 2n + 1.
for path in map(Path, sys.argv[1:]):
    data = path.read_bytes()
    assert b"\x07\x03\x03" in data
    path.write_bytes(data.replace(b"\x07\x03\x03", bytes([7, 3, 2 * 99 + 1]), 1))
