"""Makes models with random weights, whose activations have a trained model's magnitudes."""

from collections.abc import Callable
from typing import Any

import torch
from torch import nn


def seeded(build: Callable[[], Any], images: Any) -> Any:
    """Returns a model with random weights, whose batch norms hold the statistics of `images`."""
    torch.manual_seed(0)
    model = build()
    for module in model.modules():
        if isinstance(module, nn.BatchNorm2d):
            module.momentum = None
            nn.init.uniform_(module.weight, 0.5, 1.5)
            nn.init.normal_(module.bias, std=0.2)
    with torch.no_grad():
        model.train()(images)
    return model
