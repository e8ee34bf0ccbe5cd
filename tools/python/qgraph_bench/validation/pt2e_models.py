"""The models that are compared with torchao."""

from collections.abc import Callable
from typing import Any

import timm
import torch
from torch import nn
from torch.nn import functional

from ..seeded import seeded


def _block(inputs: int, outputs: int) -> Any:
    convolution = nn.Conv2d(inputs, outputs, 3, padding=1, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.ReLU())


class _UNet(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.down = nn.ModuleList([_block(3, 8), _block(8, 16)])
        self.bottom = _block(16, 32)
        self.up = nn.ModuleList([_block(48, 16), _block(24, 8)])
        self.head = nn.Conv2d(8, 2, 1)

    def forward(self, x: Any) -> Any:
        skips = []
        for block in self.down:
            skips.append(block(x))
            x = functional.max_pool2d(skips[-1], 2)
        x = self.bottom(x)
        for block in self.up:
            x = block(torch.cat([functional.interpolate(x, scale_factor=2.0), skips.pop()], 1))
        return self.head(x)


# Each takes the calibration images.
MODELS: dict[str, Callable[[Any], Any]] = {
    "resnet18": lambda _: timm.create_model("resnet18.a1_in1k", pretrained=True),
    "mobilenetv2": lambda images: seeded(lambda: timm.create_model("mobilenetv2_100"), images),
    "unet": lambda images: seeded(_UNet, images),
}
