"""Makes models with random weights, whose activations have a trained model's magnitudes."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import timm
import torch
from PIL import Image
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


def write_checkpoint(architecture: str, images: Sequence[Path], folder: Path) -> None:
    """Saves one of timm's architectures as a folder that quant-export reads."""
    config = timm.data.resolve_model_data_config(timm.create_model(architecture))
    transform = timm.data.create_transform(**config)
    batch = torch.stack([transform(Image.open(path).convert("RGB")) for path in images])
    model = seeded(lambda: timm.create_model(architecture), batch)
    timm.models.save_for_hf(model, folder, safe_serialization=True)
