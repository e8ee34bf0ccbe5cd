"""Factories of small models."""

import torch
from torch import nn


class Small(nn.Module):
    def __init__(self):
        super().__init__()
        self.features = nn.Sequential(nn.Conv2d(3, 4, 3, padding=1), nn.ReLU())
        self.head = nn.Linear(4, 2)

    def forward(self, image):
        return self.head(self.features(image).mean((2, 3)))


class Sequence(nn.Module):
    def __init__(self):
        super().__init__()
        self.embedding = nn.Embedding(10, 8)
        self.projection = nn.Linear(8, 8)
        self.register_buffer("offset", torch.arange(8.0), persistent=False)

    def forward(self, ids, scale):
        states = self.projection(self.embedding(ids) + self.offset) * scale
        return {"states": states, "heads": states.view(*ids.shape, -1, 4).cumsum(1)}


class Layers(nn.Module):
    """One of each spelling of a layer, with a result after each group of them."""

    def __init__(self):
        super().__init__()
        self.strided = nn.Conv2d(3, 8, 3, stride=2, padding=1, bias=False)
        self.norm = nn.BatchNorm2d(8)
        self.grouped = nn.Conv2d(8, 8, 3, padding=1, groups=2)
        self.depthwise = nn.Conv2d(8, 8, 3, padding=1, groups=8)
        self.dilated = nn.Conv2d(8, 12, (3, 2), padding=(2, 1), dilation=2)
        self.pointwise = nn.Conv2d(12, 16, 1)
        self.rank4 = nn.Linear(16, 16, bias=False)
        self.embedding = nn.Embedding(20, 16)
        self.attention = nn.MultiheadAttention(16, 4, batch_first=True)
        self.layer_norm = nn.LayerNorm(16)
        self.rank3 = nn.Linear(16, 24)
        self.rank2 = nn.Linear(24, 5)
        for tensor in (*self.norm.parameters(), *self.layer_norm.parameters()):
            nn.init.normal_(tensor)
        self.norm.running_mean.normal_()
        self.norm.running_var.uniform_(0.1, 0.5)

    def forward(self, image, ids):
        functional = nn.functional
        x = functional.relu6(self.norm(self.strided(image)))
        residual = torch.relu(x + self.depthwise(torch.relu(self.grouped(x))))
        x = functional.max_pool2d(self.dilated(residual), 3, stride=2, padding=1)
        pooled = functional.avg_pool2d(functional.hardtanh(self.pointwise(x)), 2)
        x = self.rank4(pooled.permute(0, 2, 3, 1)).flatten(1, 2) + self.embedding(ids)
        x = self.layer_norm(x + self.attention(x, x, x, need_weights=False)[0])
        attended = functional.scaled_dot_product_attention(x, x, x, is_causal=True)
        logits = self.rank2(functional.gelu(self.rank3(attended)).mean(1))
        return residual, functional.adaptive_avg_pool2d(pooled, 1), attended, logits


class Digamma(nn.Module):
    def forward(self, x):
        return x.digamma()


class Branches(nn.Module):
    def forward(self, x):
        return x if x.sum() > 0 else -x


class Counts(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("calls", torch.zeros(1))

    def forward(self, x):
        self.calls += 1
        return x + self.calls


class ListedConstants(nn.Module):
    """Operators take a parameter, a buffer and a plain tensor inside lists."""

    def __init__(self):
        super().__init__()
        self.table = nn.Parameter(torch.randn(5, 4))
        self.register_buffer("rows", torch.tensor([4, 0, 2]), persistent=False)
        self.extra = torch.randn(1, 4)

    def forward(self, x):
        return torch.cat([self.table, x + self.table[self.rows], self.extra, self.table])


def sequence():
    return Sequence(), {"ids": torch.randint(10, (1, 5)), "scale": torch.tensor(0.5)}


def layers():
    return Layers(), (torch.randn(2, 3, 17, 15), torch.randint(20, (2, 4)))


def broken():
    raise ValueError("no checkpoint")


def number():
    return 3
