"""Factories of small models in half precision."""

from functools import partial
from typing import Any

import torch
from torch import nn


def _convolutions(dtype: torch.dtype) -> tuple[nn.Module, Any]:
    model = nn.Sequential(
        *(nn.Conv2d(3, 16, 3, padding=1, bias=False), nn.BatchNorm2d(16), nn.ReLU()),
        nn.MaxPool2d(2),
        *(nn.Conv2d(16, 16, 3, padding=1), nn.BatchNorm2d(16), nn.ReLU()),
        *(nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(16, 10)),
    )
    for norm in (model[1], model[5]):
        norm.running_mean.normal_(0, 0.2)
        norm.running_var.uniform_(0.1, 0.5)
    return model.to(dtype), torch.randn(2, 3, 12, 12).to(dtype)


def _transformer(dtype: torch.dtype) -> tuple[nn.Module, Any]:
    model = nn.TransformerEncoderLayer(16, 2, 32, activation="gelu", batch_first=True)
    return model.to(dtype), torch.randn(2, 12, 16).to(dtype)


conv_f16 = partial(_convolutions, torch.float16)
conv_bf16 = partial(_convolutions, torch.bfloat16)
transformer_f16 = partial(_transformer, torch.float16)
transformer_bf16 = partial(_transformer, torch.bfloat16)
