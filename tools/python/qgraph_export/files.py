"""Writes outputs so that a failure leaves what was there before."""

import os
import re
import shutil
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from .errors import UserError, explained
from .isolation import SCRATCH_PREFIX

_SAMPLE_NAME = re.compile(r"sample-\d+\.npz")
_FUNCTION_FOLDERS = ("encoder", "decoder")


def check_apart(outputs: Mapping[str, Path | None], inputs: Iterable[Path]) -> None:
    """Rejects an output, named by its option, that is an input or another output by any path."""
    writers: dict[object, str] = {}
    for option, path in outputs.items():
        # A device or a pipe holds nothing to lose.
        if path is None or _is_stream(path):
            continue
        for each in [path, *(path.iterdir() if path.is_dir() else [])]:
            other = writers.setdefault(_identify(each), option)
            if other != option:
                raise UserError(f"{other} and {option} would both write '{path}'")
    for path in inputs:
        if os.path.exists(path) and (writer := writers.get(_identify(path))):  # noqa: PTH110
            raise UserError(f"{writer} would overwrite the input '{path}'")


def _is_stream(path: Path) -> bool:
    return path.exists() and not path.is_file() and not path.is_dir()


def _identify(path: Path) -> object:
    """Returns the inode of a file that exists, and else where it will be."""
    for each in (path, path.resolve()):
        if each.exists():
            status = each.stat()
            return status.st_dev, status.st_ino
    return path.resolve()


def check_output_file(path: Path) -> None:
    """Rejects an output path before any slow work is done for it."""
    if path.is_dir():
        raise UserError(f"cannot write '{path}': it is a folder")
    # Libraries read these without Python, so nothing tells whether one is an input.
    if path.resolve().suffix.lower() == ".safetensors":
        raise UserError(f"cannot write '{path}': no output is in safetensors format")
    if not path.resolve().parent.is_dir():
        raise UserError(f"cannot write '{path}': there is no folder '{path.parent}'")


def check_sample_folder(path: Path) -> None:
    """Accepts only a folder that is new, empty, or full of samples that this tool wrote."""
    # A path may lead back to a folder through one that does not exist.
    if not path.resolve().exists():
        check_output_file(path)
    elif not path.is_dir():
        raise UserError(f"cannot write samples to '{path}': give a .npz file or a folder")
    else:
        for entry in sorted(path.iterdir()):
            if entry.is_dir() and entry.name in _FUNCTION_FOLDERS:
                check_sample_folder(entry)
            elif entry.is_dir() or not _SAMPLE_NAME.fullmatch(entry.name):
                raise UserError(f"will not replace the folder '{path}': it holds '{entry.name}'")


@contextmanager
def scratch_beside(path: Path) -> Iterator[Path]:
    """Yields a temporary folder on the file system of `path`, unless that is a device or pipe."""
    folder = None if _is_stream(path) else path.resolve().parent
    with tempfile.TemporaryDirectory(prefix=f"{SCRATCH_PREFIX}{os.getpid()}-", dir=folder) as name:
        yield Path(name)


@contextmanager
def replacing_file(path: Path) -> Iterator[BinaryIO]:
    """Yields a stream whose content becomes `path` once the block succeeds."""
    check_output_file(path)
    with explained(f"write '{path}'"):
        if _is_stream(path):
            # A device or a pipe must be written to, never replaced.
            with path.open("wb") as stream:
                yield stream
            return
        with scratch_beside(path) as scratch:
            with (scratch / "new").open("wb") as stream:
                yield stream
                stream.flush()
                os.fsync(stream.fileno())
            (scratch / "new").replace(path.resolve())


@contextmanager
def replacing_sample_folder(path: Path) -> Iterator[Path]:
    """Yields an empty folder that becomes `path` once the block succeeds."""
    check_sample_folder(path)
    target = path.resolve()
    with explained(f"write '{path}'"), scratch_beside(path) as scratch:
        (scratch / "new").mkdir()
        yield scratch / "new"
        if target.exists():
            shutil.move(target, scratch / "old")
        (scratch / "new").rename(target)
