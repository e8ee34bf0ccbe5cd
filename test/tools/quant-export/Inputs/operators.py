"""Small models, each with one operator between two convolutions or linear layers."""

from collections.abc import Callable
from typing import Any

import torch
from torch import nn

# A module and its example inputs, as quant-export takes them from a factory.
Case = tuple[nn.Module, tuple[Any, ...]]


class Between(nn.Module):
    """`last(operator(...))` of one result of each module in `first`."""

    def __init__(self, first: list[nn.Module], operator: Callable[..., Any], last: nn.Module):
        super().__init__()
        self.first = nn.ModuleList(first)
        self.operator = operator
        self.last = last

    def forward(self, x: Any) -> Any:
        return self.last(self.operator(*(layer(x) for layer in self.first)))


class SqueezeExcite(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.reduce = nn.Conv2d(16, 8, 1)
        self.expand = nn.Conv2d(8, 16, 1)

    def forward(self, x: Any) -> Any:
        return x * self.expand(self.reduce(x.mean((2, 3), keepdim=True)).relu()).sigmoid()


def _image(operator: Callable[..., Any], channels: int = 16, operands: int = 1) -> Case:
    first = [nn.Conv2d(8, 16, 3, padding=1) for _ in range(operands)]
    model = Between(first, operator, nn.Conv2d(channels, 8, 3, padding=1))
    # LLVM unrolls the loops over a smaller image, which then takes six times as long to compile.
    return model, (torch.randn(2, 8, 20, 18),)


def _signal(operator: nn.Module, channels: int = 16) -> Case:
    model = Between([nn.Conv1d(8, 16, 3, padding=1)], operator, nn.Conv1d(channels, 8, 1))
    return model, (torch.randn(2, 8, 24),)


def _tokens(operator: nn.Module) -> Case:
    return Between([nn.Linear(8, 16)], operator, nn.Linear(16, 8)), (3 * torch.randn(2, 12, 8),)


def _embedding() -> Case:
    model = nn.Sequential(nn.Embedding(40, 16), nn.Linear(16, 16), nn.ReLU(), nn.Linear(16, 8))
    return model, (torch.randint(40, (2, 12)),)


def _bilinear(scale: float, align_corners: bool) -> Case:
    return _image(nn.Upsample(scale_factor=scale, mode="bilinear", align_corners=align_corners))


FACTORIES: dict[str, Callable[[], Case]] = {
    "nearest_2": lambda: _image(nn.Upsample(scale_factor=2)),
    "nearest_1p5": lambda: _image(nn.Upsample(scale_factor=1.5)),
    "nearest_aten": lambda: _image(
        lambda x: torch.ops.aten.upsample_nearest2d(x, [30, 27], 1.5, 1.5)
    ),
    "bilinear_2": lambda: _bilinear(2, align_corners=False),
    "bilinear_2_aligned": lambda: _bilinear(2, align_corners=True),
    "bilinear_1p5": lambda: _bilinear(1.5, align_corners=False),
    "pixel_shuffle": lambda: _image(nn.PixelShuffle(2), channels=4),
    "slice": lambda: _image(lambda x: x[:, 4:12, 1:-1, ::2], channels=8),
    "pad_zero": lambda: _image(nn.ConstantPad2d((1, 2, 0, 3), 0.0)),
    "pad_constant": lambda: _image(nn.ConstantPad2d((1, 2, 0, 3), 0.5)),
    "pad_reflect": lambda: _image(nn.ReflectionPad2d((1, 2, 2, 1))),
    "cat": lambda: _image(lambda a, b: torch.cat([a, b], 1), channels=32, operands=2),
    "avg_pool": lambda: _image(nn.AvgPool2d(2)),
    "avg_pool_padded": lambda: _image(nn.AvgPool2d(3, stride=2, padding=1)),
    "squeeze_excite": lambda: _image(SqueezeExcite()),
    "mul": lambda: _image(torch.mul, operands=2),
    "sub": lambda: _image(torch.sub, operands=2),
    "sigmoid": lambda: _image(nn.Sigmoid()),
    "tanh": lambda: _image(nn.Tanh()),
    "softmax": lambda: _tokens(nn.Softmax(-1)),
    "softmax_channels": lambda: _image(nn.Softmax(1)),
    "silu": lambda: _image(nn.SiLU()),
    "hardswish": lambda: _image(nn.Hardswish()),
    "hardsigmoid": lambda: _image(nn.Hardsigmoid()),
    "gelu_erf": lambda: _tokens(nn.GELU()),
    "gelu_tanh": lambda: _tokens(nn.GELU("tanh")),
    "embedding": _embedding,
    "conv1d": lambda: _signal(nn.Conv1d(16, 12, 5, stride=2, padding=2), channels=12),
    "conv1d_depthwise": lambda: _signal(nn.Conv1d(16, 16, 3, padding=2, dilation=2, groups=16)),
    "conv_transpose2d_k2s2": lambda: _image(nn.ConvTranspose2d(16, 8, 2, 2), channels=8),
    "conv_transpose2d_k4s2p1": lambda: _image(nn.ConvTranspose2d(16, 8, 4, 2, 1), channels=8),
    "conv_transpose2d_k3s2p1o1": lambda: _image(nn.ConvTranspose2d(16, 8, 3, 2, 1, 1), channels=8),
    "conv_transpose2d_grouped": lambda: _image(
        nn.ConvTranspose2d(16, 8, 4, 2, 1, 0, 2), channels=8
    ),
    "conv_transpose2d_equal": lambda: _image(nn.ConvTranspose2d(16, 16, 4, 2, 1)),
    "conv_transpose1d": lambda: _signal(nn.ConvTranspose1d(16, 8, 4, 2, 1), channels=8),
}
# quant-export looks a factory up among the names of the file.
globals().update(FACTORIES)
