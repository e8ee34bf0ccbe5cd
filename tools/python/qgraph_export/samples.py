"""Writes tensors and samples in the forms that quant-opt and quant-run read."""

import shutil
import zipfile
from collections import Counter
from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path
from typing import IO, BinaryIO

import numpy as np

from .errors import UserError, explained
from .files import (
    check_output_file,
    check_sample_folder,
    replacing_file,
    replacing_sample_folder,
    scratch_beside,
)
from .model import Tensors, storable


def is_stacked(path: Path) -> bool:
    """Whether samples written to `path` go into one file, rather than a folder."""
    return path.suffix.lower() == ".npz"


def check_sample_output(path: Path) -> None:
    """Rejects a destination before any slow work is done for it."""
    if is_stacked(path):
        check_output_file(path)
    elif path.suffix.lower() in (".mlir", ".npy", ".safetensors"):
        raise UserError(f"cannot write samples to '{path}': give a .npz file or a folder")
    else:
        check_sample_folder(path)


def write_tensors(tensors: Tensors, path: Path) -> None:
    """Writes an uncompressed .npz file, which readers can map."""
    with replacing_file(path) as stream:
        _write_npz(tensors, stream)


def write_samples(samples: Iterable[Tensors], path: Path) -> int:
    """Writes batches of one to a .npz file or a folder, one at a time, and returns their count."""
    if is_stacked(path):
        return _write_stacked(samples, path)
    return write_sample_folders((("", each) for each in samples), path)[""]


def write_sample_folders(samples: Iterable[tuple[str, Tensors]], path: Path) -> Counter[str]:
    """Writes each sample to the subfolder that it names, and returns the count of each."""
    counts: Counter[str] = Counter()
    with replacing_sample_folder(path) as folder:
        for name, sample in samples:
            (folder / name).mkdir(exist_ok=True)
            with (folder / name / f"sample-{counts[name]:08}.npz").open("wb") as stream:
                _write_npz(sample, stream)
            counts[name] += 1
    return counts


def _write_npz(tensors: Tensors, stream: BinaryIO) -> None:
    # numpy.savez takes names as keywords, so it cannot write one such as "file".
    with zipfile.ZipFile(stream, "w") as archive:
        for name, tensor in tensors.items():
            with _add_member(archive, name) as member:
                np.lib.format.write_array(member, storable(np.asarray(tensor, order="C")))


def _add_member(archive: zipfile.ZipFile, name: str) -> IO[bytes]:
    # A fresh ZipInfo has a fixed date, so equal tensors give equal files.
    return archive.open(zipfile.ZipInfo(f"{name}.npy"), "w", force_zip64=True)


def _write_stacked(samples: Iterable[Tensors], path: Path) -> int:
    """Spools each input to its own file, since a zip archive is written a member at a time."""
    with explained(f"write '{path}'"), scratch_beside(path) as scratch, ExitStack() as stack:
        first: Tensors = {}
        spools: dict[str, BinaryIO] = {}
        count = 0
        for count, sample in enumerate(samples, start=1):
            first = first or sample
            for index, (name, tensor) in enumerate(sample.items()):
                if tensor.shape != first[name].shape:
                    raise UserError(
                        f"sample {count} has shape {tensor.shape} and the first has "
                        f"{first[name].shape}: write to a folder to keep both"
                    )
                if name not in spools:
                    spools[name] = stack.enter_context((scratch / str(index)).open("w+b"))
                spools[name].write(storable(tensor).tobytes())
        with replacing_file(path) as stream, zipfile.ZipFile(stream, "w") as archive:
            for name, spool in spools.items():
                header = {
                    "descr": np.lib.format.dtype_to_descr(storable(first[name]).dtype),
                    "fortran_order": False,
                    "shape": (count, *first[name].shape[1:]),
                }
                with _add_member(archive, name) as member:
                    np.lib.format.write_array_header_1_0(member, header)
                    spool.seek(0)
                    shutil.copyfileobj(spool, member)
    return count
