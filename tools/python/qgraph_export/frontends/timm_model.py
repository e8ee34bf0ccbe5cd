"""Image models from timm."""

import numpy as np
import timm

from ..errors import explained
from ..model import ImageTransform
from ..shapes import Input, InputOptions
from ..torch_model import TorchModel


def is_timm_name(name: str) -> bool:
    """Whether timm's own registry has this architecture."""
    return bool(timm.is_model(name))


class TimmModel(TorchModel):
    """A pretrained timm model, named as `timm.create_model` expects."""

    def __init__(self, name: str, options: InputOptions) -> None:
        timm.layers.set_fused_attn(False)
        with explained(f"load the timm model '{name}'"):
            module = timm.create_model(name, pretrained=True, exportable=True)
        self._data_config = timm.data.resolve_model_data_config(module)
        default = Input("x", (1, *self._data_config["input_size"]))
        super().__init__(module, options.apply([default]))

    def image_transform(self) -> ImageTransform:
        """Returns timm's evaluation transform, for the size of the input."""
        size = self.inputs[0].sizes[1:]
        transform = timm.data.create_transform(**{**self._data_config, "input_size": size})
        mode = "L" if size[0] == 1 else "RGB"
        return lambda image: np.asarray(transform(image.convert(mode)))
