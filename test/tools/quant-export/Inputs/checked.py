"""Factories for the tests of the export's check, and of the conditions on sizes."""

import ctypes

import torch
from torch import nn, randn
from torch.nn import functional


class Calls(nn.Module):
    def __init__(self, function, **parts):
        super().__init__()
        self.function = function
        for name, part in parts.items():
            self.add_module(name, part)

    def forward(self, x):
        return self.function(self, x)


def of(function, *shape, **parts):
    return Calls(function, **parts), randn(shape or (4, 8))


def differs_when_traced(eager, traced):
    """A model whose second layer is `eager` in PyTorch and `traced` in its export."""
    middle = Calls(lambda _, x: (traced if torch.compiler.is_exporting() else eager)(x))
    return nn.Sequential(nn.Linear(8, 8, bias=False), middle, nn.Linear(8, 2, bias=False)), randn(
        4, 8
    )


def wrong():
    return differs_when_traced(lambda x: x * 2, lambda x: x * 2.1)


def wrong_behind_mask():
    """Noise on the mask's lowest float must not turn into a NaN that explains every error."""
    mask = torch.full((8, 8), torch.finfo(torch.float32).min).triu(1)[:4]
    return differs_when_traced(lambda x: (x + mask).softmax(1), lambda x: (2 * x + mask).softmax(1))


def wrong_when_small():
    return differs_when_traced(
        lambda x: functional.rms_norm(x, (8,), eps=1e-6),
        lambda x: functional.rms_norm(x, (8,), eps=1e-7),
    )


def wrong_when_long():
    return differs_when_traced(lambda x: x.mean(0), lambda x: x.sum(0) / 4)


def wrong_when_bright():
    def body(_, x):
        return (x.to(torch.int8) if torch.compiler.is_exporting() else x).float()

    return Calls(body), torch.ones(4, 8, dtype=torch.uint8)


def wrong_in_last_row():
    def body(net, x):
        return net.table(x) * ((x < 99).unsqueeze(-1) if torch.compiler.is_exporting() else 1)

    return Calls(body, table=nn.Embedding(100, 2)), torch.ones(3, dtype=torch.int64)


def fills_gaps():
    return Calls(lambda _, x: torch.where(x.isnan(), 1.0, x)), torch.tensor([2.0, torch.nan])


def changes_input():
    return of(lambda _, x: x.relu_() + 1)


def delicate():
    """NaN, infinities, ties, steps, and noise that a norm amplifies are no fault of an export."""

    def body(net, x):
        y = net.layer(x)
        flat = functional.layer_norm(
            y.softmax(1).sum(1, keepdim=True).expand(-1, 8) + y * 1e-7, (8,), eps=1e-12
        )
        return x.log(), 1 / (x - x), (y * 3e4).round() % 2, (x * 0).topk(2).indices, flat

    return of(body, 64, 8, layer=nn.Linear(8, 8))


def noisy():
    return of(
        lambda _, x: {
            "noisy": x + torch.randn_like(x),
            "plain": functional.dropout(x, training=False),
        }
    )


def unloaded():
    with torch.device("meta"):
        blocks = [nn.Sequential(nn.Linear(8, 8), nn.GELU()) for _ in range(3)]
        return nn.Sequential(*blocks), torch.randn(2, 8, device="cpu")


def unsupported():
    parts = {"first": Calls(lambda _, x: x.digamma()), "second": Calls(lambda _, x: x.lgamma())}
    return of(lambda net, x: (net.second(net.first(x)), x[x > 0]), **parts)


def crashes():
    ctypes.string_at(0)


def branches():
    return of(lambda _, x: (x[-6:] if x.shape[0] > 6 else x).mean(0))


def branches_on_one():
    return of(lambda _, x: x * 2 if x.shape[0] == 1 else x)


def branches_on_parity():
    return of(lambda _, x: x + 1 if x.shape[0] % 2 else x)


def branches_on_steps():
    def body(_, x):
        rows = x.shape[0]
        is_usual = (rows - 3) // 2 + 1 > 0 and 2 * (rows // 2) <= rows and 20 - 3 * rows > 0
        return x + 1 if is_usual and rows < 9 else x

    return of(body)


def shrinks_to_one():
    return nn.Sequential(nn.Conv2d(3, 4, 3, 2, 1), nn.Conv2d(4, 4, 3, 2, 1)), randn(1, 3, 4, 4)


def deep():
    with torch.device("meta"):
        return nn.Sequential(*(nn.Linear(3000, 3000) for _ in range(24))), randn(
            2, 3000, device="cpu"
        )
