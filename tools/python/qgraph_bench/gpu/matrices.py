"""Weights that a seed gives on any machine, so that a weights file can travel without them.

The float weights lie on the grid of their scheme. Quantizing therefore gives back the seeded codes,
and the weights file holds those as they were generated.
"""

import json
import math
import shutil
import zipfile
import zlib
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Literal

import numpy as np

from qgraph_export.model import Array

# Plain integers, or the codes of a packed matrix.
Form = Literal["int8", "packed8", "packed4"]

# Of 4 bits. With 8, a row has one scale.
_GROUP_SIZE = 128
# Of the constants in a weights file.
_ALIGNMENT = 64


def seeded_bytes(name: str, count: int) -> Array:
    """Returns uniform bytes. NumPy keeps a bit generator's raw stream across its versions."""
    words = np.random.PCG64(zlib.crc32(name.encode())).random_raw(-(-count // 8))
    return words.astype("<u8", copy=False).view(np.uint8)[:count]


@dataclass(frozen=True)
class Matrix:
    """A weight with a row for each output channel. Its name is its seed."""

    name: str
    rows: int
    columns: int
    form: Form

    def codes(self) -> Array:
        """Returns the stored bytes. The codes that share a scale span their whole range."""
        count = self.rows * self.columns
        if self.form == "packed4":
            pairs = seeded_bytes(self.name, count // 2)
            pairs[:: _GROUP_SIZE // 2] = 0xF0
            return pairs
        codes = seeded_bytes(self.name, count)
        np.maximum(codes, 1, out=codes)
        codes[:: self.columns] = 255
        if self.form == "int8":
            codes ^= 0x80
        return codes

    def values(self, deviation: float) -> Array:
        """Returns floats of about that standard deviation, which f16 holds exactly."""
        codes = self.codes()
        if self.form == "packed4":
            groups = np.stack([codes & 15, codes >> 4], -1).reshape(-1, _GROUP_SIZE)
            zero_points, code_deviation = 7 + np.arange(len(groups))[:, None] % 2, 16 / 12**0.5
        else:
            groups = (codes ^ 0x80 if self.form == "int8" else codes).reshape(self.rows, -1)
            zero_points, code_deviation = np.array(128), 255 / 12**0.5
        # Neighbours differ, so that a wrong index shows, in a pattern that compresses.
        multiples = 8 + np.arange(len(groups))[:, None] % 7
        unit = 2.0 ** round(math.log2(deviation / (code_deviation * 11)))
        values = (groups - zero_points.astype(np.float32)) * (multiples * unit).astype(np.float32)
        return values.reshape(self.rows, self.columns)


def cut(weights: Path, matrices: Sequence[Matrix], archive: Path) -> list[Matrix]:
    """Writes a weights file to `archive` without its matrices. Returns those that it lacks."""
    data = np.memmap(weights, np.uint8, "r")
    first_words = np.ascontiguousarray(data.view("<u8")[:: _ALIGNMENT // 8])
    spans, missing = [], []
    for matrix in matrices:
        codes = matrix.codes()
        for offset in np.flatnonzero(first_words == codes[:8].view("<u8")) * _ALIGNMENT:
            if np.array_equal(data[offset : offset + codes.size], codes):
                spans.append((int(offset), int(offset) + codes.size, asdict(matrix)))
                break
        else:
            missing.append(matrix)
    spans.sort(key=lambda span: span[0])
    with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED) as file:
        file.writestr("spans", json.dumps(spans))
        with file.open("rest", "w") as rest:
            position = 0
            for start, end, _ in spans:
                rest.write(data[position:start])
                position = end
            rest.write(data[position:])
    return missing


def regenerate(archive: Path, weights: Path) -> None:
    """Writes the weights file that `cut` read."""

    def fill(start: int, matrix: Matrix) -> None:
        with weights.open("r+b") as output:
            output.seek(start)
            output.write(matrix.codes())

    with (
        zipfile.ZipFile(archive) as file,
        file.open("rest") as rest,
        weights.open("wb") as output,
        ThreadPoolExecutor() as pool,
    ):
        spans = json.loads(file.read("spans"))
        jobs = [pool.submit(fill, start, Matrix(**fields)) for start, _, fields in spans]
        for start, end, _ in spans:
            output.write(rest.read(start - output.tell()))
            output.seek(end)
        shutil.copyfileobj(rest, output)
        for job in jobs:
            job.result()
