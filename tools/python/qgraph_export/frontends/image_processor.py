"""The preprocessing that is saved with a Transformers image model."""

from typing import Any

import numpy as np
import transformers
from PIL import Image

from ..errors import explained
from ..model import Array, ImageTransform
from ..shapes import Input

_BLANK_SIZE = 256


class ImageProcessor:
    """`channels` is the number that the model takes."""

    def __init__(self, source: str, channels: int) -> None:
        self._mode = "L" if channels == 1 else "RGB"
        with explained(f"load the image processor of '{source}'"):
            self._processor = transformers.AutoImageProcessor.from_pretrained(
                source, trust_remote_code=False
            )
            # What it makes of a square image.
            self.shape = self._process(Image.new(self._mode, (_BLANK_SIZE, _BLANK_SIZE))).shape

    def transform(self, target: Input) -> ImageTransform:
        """Returns the preprocessing, resized to an input whose height and width are fixed."""
        options = {} if target.dynamic & {2, 3} else self._fitting(*target.sizes[-2:])
        return lambda image: self._process(image, **options)

    def _fitting(self, height: int, width: int) -> dict[str, Any]:
        saved = dict(getattr(self._processor, "size", None) or {})
        size = {key: n for key, n in saved.items() if n}
        exact = {"height": height, "width": width}
        crops = getattr(self._processor, "do_center_crop", False)
        # A detector's processor keeps each image's aspect ratio, which a fixed size cannot.
        if "longest_edge" in size and not crops:
            return {"size": exact}
        if self.shape[-2:] == (height, width):
            return {}
        if crops:
            scale = max(height / self.shape[-2], width / self.shape[-1])
            return {"size": {key: round(n * scale) for key, n in size.items()}, "crop_size": exact}
        return {"size": {"shortest_edge": height} if "shortest_edge" in size else exact}

    def _process(self, image: Any, **options: Any) -> Array:
        return np.asarray(self._processor(image.convert(self._mode), **options).pixel_values[0])
