"""What folders of images and of sound files have in common as sources of samples."""

from collections.abc import Sequence
from pathlib import Path

from .errors import UserError
from .model import Array
from .shapes import Input


def find_files(folder: Path, suffixes: Sequence[str], noun: str) -> list[Path]:
    """Lists such files in a folder and below it, in name order, leaving out hidden ones."""
    if not folder.is_dir():
        raise UserError(f"there is no folder '{folder}'")
    paths = sorted(
        path
        for path in folder.rglob("*")
        if path.suffix.lower() in suffixes
        and not path.is_dir()
        and not any(part.startswith(".") for part in path.relative_to(folder).parts)
    )
    if not paths:
        raise UserError(f"'{folder}' holds no {noun} ({', '.join(suffixes)})")
    return paths


def as_input(values: Array, target: Input, path: Path) -> Array:
    """Gives a file's preprocessed batch of one the input's type, if its shape fits."""
    fixed = [axis for axis in range(1, len(target.sizes)) if axis not in target.dynamic]
    if values.ndim != len(target.sizes) or any(values.shape[i] != target.sizes[i] for i in fixed):
        shape = "x".join(map(str, values.shape))
        raise UserError(f"'{path}' is {shape} after preprocessing; the model takes {target}")
    return values.astype(target.dtype)
