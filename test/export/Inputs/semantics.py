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
