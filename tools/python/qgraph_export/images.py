"""Turns a folder of images into samples."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageOps

from .errors import UserError, explained
from .model import Array, ImageTransform, Tensors, is_float
from .shapes import Input
from .sources import as_input, find_files

_SUFFIXES = (".bmp", ".gif", ".jpeg", ".jpg", ".pgm", ".png", ".ppm", ".tif", ".tiff", ".webp")
_CHANNEL_COUNTS = (1, 3)


def find_images(folder: Path) -> list[Path]:
    """Lists the images in a folder and below it."""
    return find_files(folder, _SUFFIXES, "images")


def image_input(inputs: Sequence[Input]) -> Input:
    """Returns the model's only input, which must be a batch of images."""
    if len(inputs) != 1 or len(inputs[0].sizes) != 4:
        taken = ", ".join(map(str, inputs))
        raise UserError(f"images need one input of rank 4, but the model takes {taken}")
    return inputs[0]


def plain_transform(target: Input, mean: Sequence[float], std: Sequence[float]) -> ImageTransform:
    """Resizes and crops to an NCHW or NHWC input; floats are `(pixel / 255 - mean) / std`."""
    _, *sizes = target.sizes
    channels_first = sizes[0] in _CHANNEL_COUNTS
    channels, height, width = sizes if channels_first else (sizes[2], sizes[0], sizes[1])
    if channels not in _CHANNEL_COUNTS:
        raise UserError(f"{target} is not an image with 1 or 3 channels")
    if any(axis in target.dynamic and target.sizes[axis] == 1 for axis in (1, 2, 3)):
        raise UserError(f"the image size of {target} is open: choose one with --shape")
    if {len(mean), len(std)} - {1, channels} or 0 in std:
        raise UserError(f"--mean and --std take 1 or {channels} values, and --std no zero")

    def transform(image: Any) -> Array:
        image = image.convert("L" if channels == 1 else "RGB")
        image = ImageOps.fit(image, (width, height), Image.Resampling.BILINEAR)
        pixels = np.asarray(image).reshape(height, width, channels)
        if is_float(target.dtype):
            pixels = (pixels / 255 - np.array(mean)) / np.array(std)
        return pixels.transpose(2, 0, 1) if channels_first else pixels

    return transform


def image_samples(
    paths: Sequence[Path], transform: ImageTransform, target: Input
) -> Iterator[Tensors]:
    """Yields each image as a batch of one."""
    for path in paths:
        with explained(f"read the image '{path}'"), Image.open(path) as image:
            pixels = transform(_upright_8_bit(image))[np.newaxis]
        yield {target.name: as_input(pixels, target, path)}


def _upright_8_bit(image: Any) -> Any:
    image = ImageOps.exif_transpose(image)
    if image.mode.startswith("I"):
        # Pillow's own conversion clips 16-bit grey instead of scaling it.
        return Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    return image
