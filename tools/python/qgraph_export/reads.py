"""Finds the files that a command reads, so that it writes none of them."""

import os
import sys
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from .audio import find_clips
from .images import find_images

# No loader reads these from a model's folder, so earlier exports may lie there.
_EXPORTED_SUFFIXES = (".mlir", ".npz")


def named_sources(options: Namespace) -> list[Path]:
    """Lists the files that the command line names, and those in the folders that it names."""
    paths = [options.text] if options.text else []
    if options.images:
        paths += [options.images, *find_images(options.images)]
    if options.audio:
        paths += [options.audio, *find_clips(options.audio)]
    script = options.model.rpartition(":")[0]
    for path in map(Path, filter(None, (options.model, script, options.tokenizer))):
        paths.append(path)
        if path.is_dir():
            files = filter(Path.is_file, path.iterdir())
            paths += [each for each in files if each.suffix not in _EXPORTED_SUFFIXES]
    return paths


@contextmanager
def recording_reads() -> Iterator[list[Path]]:
    """Yields a list that gains the files which the block opens for reading or imports."""
    paths: list[Path] = []
    is_recording = True

    def record(event: str, arguments: tuple[Any, ...]) -> None:
        if is_recording and event == "open":
            path, _, flags = arguments
            if not isinstance(path, int) and flags & os.O_ACCMODE != os.O_WRONLY:
                paths.append(Path(os.fsdecode(path)).absolute())

    known = set(sys.modules)
    # Such a hook cannot be removed.
    sys.addaudithook(record)
    try:
        yield paths
    finally:
        is_recording = False
    # A module may have been read from its cached bytecode.
    specs = (getattr(sys.modules[name], "__spec__", None) for name in set(sys.modules) - known)
    paths += [Path(spec.origin) for spec in specs if spec and spec.has_location]
