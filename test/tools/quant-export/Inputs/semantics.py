"""Operators that torch-mlir alone gets wrong or lacks. The export's check compares them."""

import math
import runpy
from pathlib import Path

import torch
from torch import nn, randn
from torch.nn import functional as fn

Calls = runpy.run_path(str(Path(__file__).with_name("checked.py")))["Calls"]


def of(function, example):
    return Calls(lambda _, x: function(x)), example


def pools():
    return of(
        lambda x: (
            *fn.max_pool2d(x, 3, 2, ceil_mode=True, return_indices=True),
            fn.max_pool1d(x[0], 2, 3, ceil_mode=True),
            fn.avg_pool2d(x, 3, 2, 1, ceil_mode=True, count_include_pad=False),
            fn.avg_pool1d(x[0], 3, 2, 1, ceil_mode=True),
            fn.adaptive_avg_pool2d(x, (4, 5)),
            *fn.adaptive_max_pool2d(x, 3, return_indices=True),
        ),
        randn(1, 2, 8, 12),
    )


def sizes():
    return of(
        lambda x: (
            fn.pad(x, (-1, 2, 1, -2), value=3.0),
            fn.pad(x, (0, 10 - x.shape[2])),
            fn.pad(x, (0, -x.shape[2] % 4)),
            fn.pad(x, (2, 1), "reflect"),
            fn.interpolate(x, scale_factor=1.5),
            x.roll(-9, 2),
            x.roll(5, 1),
            x.roll(3),
            x[..., -9:].sum(2) + x[..., :12].sum(2),
            x / x.shape[2] ** 0.5,
            x[..., : math.floor(x.shape[2] * 0.7)] * max(x.shape[2], 9),
        ),
        randn(1, 4, 7),
    )


def numbers():
    def body(x):
        n = (x * 40).long()
        return (
            *(fn.rms_norm(x, (8,)), x.reciprocal(), x.isfinite(), x.copysign(-x), x.hypot(x + 1)),
            *(n.fmod(7), n**3, n | 5, n ^ 5, n.clamp(min=0.5), n.char() * 3, n.char() // 3),
        )

    return of(body, randn(4, 8))


def quotients():
    def body(x):
        odd, real = x | 1, x.float()
        return (
            *(x // -3, x // odd.flip(0), x % -3, -100 % odd, x >> (x & 3), (x % 5 - 2) ** (x & 7)),
            *(x.char() - 100, x.char() % -5, x.byte() == -7, real // 0.1, real.fmod(0.7)),
        )

    return of(body, torch.tensor([-7, -1, 0, 1, 6, 127, 2**40 + 1, -(2**53) - 1]))


def constants():
    """torch-mlir folds tensors whose elements are all alike."""

    def body(x):
        real, whole = torch.full((2,), -0.1), torch.full((2,), -7)
        folded = (real < 0, real == -0.1, real % 2, whole < 1.5, whole // 2, whole % 2)
        return [x + each for each in (*folded, whole * (2**55 + 1) & 7)]

    return of(body, randn(2))


def orders():
    def body(x):
        ties, places = x.round(), (x.abs() * 9).long() % 2
        return (
            *(*ties.sort(stable=True, descending=True), x.median(1).values, *ties.cummax(1)),
            *(x.topk(x.shape[1] // 2).values, x.log().topk(1, 0, largest=False).values),
            *(x.cumsum(1), x.cumprod(0), x.masked_scatter(x > 0, x * 2), x[places, places - 1]),
            torch.searchsorted(x.abs().cumsum(1), x.abs() * 7),
            x.scatter_reduce(0, places, x, "mean", include_self=False),
            *(
                (x > 0).scatter_reduce(0, places, x < 0.5, how, include_self=False)
                for how in ("sum", "prod", "amax", "amin")
            ),
            fn.interpolate(x[None], 6),
            fn.group_norm(x[None], 2),
        )

    return of(body, randn(2, 21))


def others():
    def body(net, x):
        rows, bags = x[0, 0, 0], (torch.tensor([0, 1, 3, 2, 2]), torch.tensor([0, 2, 2]))
        return (
            *(net.up(net.down(x)), rows.erfc(), (rows.abs() + 5).erfc().log()),
            *(torch.cdist(rows, rows + 1), fn.embedding_bag(bags[0], rows, bags[1], padding_idx=1)),
            torch.cond(rows.sum() > 0, torch.sin, torch.cos, (rows,)),
            fn.interpolate(x[0], (3, 2), mode="bilinear", antialias=True),
        )

    down, up = nn.Conv3d(2, 4, 3, (2, 1, 1), 1, groups=2), nn.ConvTranspose3d(4, 2, 2, 2)
    return Calls(body, down=down, up=up), randn(1, 2, 5, 4, 6)


def unsigned_bytes():
    return of(
        lambda x: (
            *(x.float() / 255, x // 16, x % 7, x >> 1, x > 127, x + x, 255 - x, x.clamp(10, 200)),
            *(*x.max(1), x.sum(), x.T, torch.full_like(x, 200), (x / 2 + 100).to(torch.uint8)),
        ),
        torch.tensor([[0, 100, 200, 255], [128, 127, 1, 254]], dtype=torch.uint8),
    )


def unsigned_words():
    def body(x):
        short, long = x.to(torch.uint16), (-x.long()).to(torch.uint64)
        return x.double(), x.long(), x.flatten(), short, short.float(), long, long.double()

    return of(body, torch.tensor([[0, 1, 40000, 2**32 - 1]], dtype=torch.uint32))


def half_overflow():
    """Its sums pass 65504, and the result is that of the same weights in f32."""
    up, down = nn.Linear(32, 32), nn.Linear(32, 32)
    up.weight.data *= 1000
    down.weight.data *= 1000
    return nn.Sequential(up, nn.ReLU(), down, nn.LayerNorm(32)).half(), randn(4, 32).half()
