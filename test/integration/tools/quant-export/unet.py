"""A small U-Net. Building it also writes an input and PyTorch's result."""

import numpy as np
import torch
from torch import nn
from torch.nn import functional


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.first = nn.Conv2d(3, 8, 3, padding=1)
        self.second = nn.Conv2d(8, 8, 3, stride=2, padding=1)
        self.third = nn.Conv2d(8, 16, 3, padding=1)
        self.up = nn.Conv2d(24, 8, 3, padding=1)
        self.head = nn.Conv2d(16, 2, 1)

    def forward(self, x):
        a = self.first(x).relu()
        b = self.second(a).relu()
        c = self.third(functional.max_pool2d(b, 2)).relu()
        d = self.up(torch.cat([functional.interpolate(c, scale_factor=2.0), b], 1)).relu()
        return self.head(torch.cat([functional.interpolate(d, size=(15, 15)), a], 1))


def build():
    torch.manual_seed(0)
    net, x = Net().eval(), torch.randn(1, 3, 15, 15)
    np.save("x.npy", x.numpy())
    np.save("expected.npy", net(x).detach().numpy())
    return net, (x,)
