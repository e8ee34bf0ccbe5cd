"""Factories of a model whose rounding is spelled with PyTorch's fake-quantize operators."""

from functools import partial
from typing import Any

import torch
from torch import fake_quantize_per_tensor_affine as fake_quantize
from torch import nn
from torch.nn import functional


class Net(nn.Module):
    def __init__(self, *, per_channel: bool) -> None:
        super().__init__()
        self.per_channel = per_channel
        self.first = nn.Conv2d(3, 16, 3)
        self.second = nn.Conv2d(16, 8, 3)
        self.register_buffer("scale", torch.tensor([0.03]))
        self.register_buffer("zero_point", torch.tensor([3], dtype=torch.int32))
        self.register_buffer("factors", torch.linspace(1, 2, 16))
        self.register_buffer("zeros", torch.zeros(16, dtype=torch.int32))

    def forward(self, x: Any) -> Any:
        if self.per_channel:
            x = fake_quantize(x, self.scale, self.zero_point, -128, 127)
            weight = torch.fake_quantize_per_channel_affine(
                self.first.weight, 0.0016 * self.factors, self.zeros, 0, -127, 127
            )
        else:
            x = fake_quantize(x, 0.03, 3, -128, 127)
            weight = fake_quantize(self.first.weight, 0.0016, 0, -127, 127)
        x = fake_quantize(functional.conv2d(x, weight, self.first.bias).relu(), 0.01, 0, 0, 255)
        weight = fake_quantize(self.second.weight, 0.0007, 0, -127, 127)
        return functional.conv2d(x, weight, self.second.bias)


per_tensor = partial(Net, per_channel=False)
per_channel = partial(Net, per_channel=True)
