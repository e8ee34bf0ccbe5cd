#!/usr/bin/env python3
"""Trains the demo's network on synthetic stripes, and rewrites the files beside this script.

The network sorts noisy 64x64 grey pictures into ten classes: five directions of stripes, each
fine or coarse. The files are committed, so only a change to the demo needs this script.
"""

import math
import sys
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent
SIZE = 64
DIRECTIONS = 5
WAVELENGTHS = (6.0, 11.0)
CLASSES = DIRECTIONS * len(WAVELENGTHS)
STEPS = 150
BATCH = 16
CALIBRATION_SAMPLES = 16
INPUT_SAMPLES = 8

if __name__ == "__main__":
    sys.path.insert(0, str(HERE.parent / "python"))
    from qgraph_export.environment import EXPORT

    if Path(sys.prefix) != EXPORT.folder:
        EXPORT.run([__file__])

import torch  # noqa: E402
from torch import nn  # noqa: E402

from qgraph_export.lowering import write_mlir  # noqa: E402
from qgraph_export.samples import write_tensors  # noqa: E402
from qgraph_export.shapes import Input  # noqa: E402
from qgraph_export.torch_model import TorchModel  # noqa: E402


class Convolution(nn.Module):
    """A 3x3 convolution, batch norm, an optional residual and ReLU."""

    def __init__(self, inputs: int, outputs: int, stride: int = 1) -> None:
        super().__init__()
        self.conv = nn.Conv2d(inputs, outputs, 3, stride, padding=1, bias=False)
        self.norm = nn.BatchNorm2d(outputs)

    def forward(self, x: Any, residual: Any = None) -> Any:
        x = self.norm(self.conv(x))
        return torch.relu(x if residual is None else x + residual)


class Stripes(nn.Module):
    """Few weights, to keep the file small, on large feature maps, to give the kernels work."""

    def __init__(self) -> None:
        super().__init__()
        self.stem = Convolution(1, 32, stride=2)
        self.block1 = nn.ModuleList([Convolution(32, 32), Convolution(32, 32)])
        self.block2 = nn.ModuleList([Convolution(32, 32), Convolution(32, 32)])
        self.max_pool = nn.MaxPool2d(2)
        self.head = Convolution(32, 64)
        self.average_pool = nn.AdaptiveAvgPool2d(1)
        self.classifier = nn.Linear(64, CLASSES)

    def forward(self, image: Any) -> Any:
        x = self.stem(image)
        for first, second in (self.block1, self.block2):
            x = second(first(x), residual=x)
        x = self.average_pool(self.head(self.max_pool(x)))
        return self.classifier(x.flatten(1))


def pictures(labels: Any) -> Any:
    """Draws stripes of random phase and contrast, a little off their direction, under noise."""
    shape = (len(labels), 1, 1, 1)
    angle = (labels.view(shape) % DIRECTIONS + 0.15 * torch.randn(shape)) * math.pi / DIRECTIONS
    wavelength = torch.tensor(WAVELENGTHS)[labels // DIRECTIONS].view(shape)
    axis = torch.arange(SIZE)
    distance = axis.view(-1, 1) * angle.sin() + axis * angle.cos()
    stripes = torch.sin(2 * math.pi * (distance / wavelength + torch.rand(shape)))
    noisy = (0.3 + 0.7 * torch.rand(shape)) * stripes + 0.5 * torch.randn(stripes.shape)
    # Half precision keeps the committed files compressible.
    return noisy.half().float()


def train() -> Any:
    """Returns the trained network."""
    network = Stripes()
    optimizer = torch.optim.AdamW(network.parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, max_lr=0.01, total_steps=STEPS)
    for _ in range(STEPS):
        labels = torch.randint(CLASSES, (BATCH,))
        optimizer.zero_grad()
        nn.functional.cross_entropy(network(pictures(labels)), labels).backward()
        optimizer.step()
        schedule.step()
    return network.eval()


def main() -> None:
    """Writes model.mlir, calibration.npz, input.npz and expected.npz."""
    torch.manual_seed(0)
    torch.set_num_threads(1)
    model = TorchModel(train(), [Input("image", (1, 1, SIZE, SIZE))])

    def samples(count: int) -> dict[str, Any]:
        return {"image": pictures(torch.arange(count) % CLASSES).numpy()}

    write_mlir(model.to_mlir(), HERE / "model.mlir")
    write_tensors(samples(CALIBRATION_SAMPLES), HERE / "calibration.npz")
    inputs = samples(INPUT_SAMPLES)
    write_tensors(inputs, HERE / "input.npz")
    write_tensors(model.run(inputs), HERE / "expected.npz")

    guesses = model.run(samples(200))["output0"].argmax(1)
    right = sum(guess == index % CLASSES for index, guess in enumerate(guesses))
    print(f"{right} of {len(guesses)} fresh pictures are classified right")


if __name__ == "__main__":
    main()
