"""Mixture-of-experts blocks, each with 8 experts of which a token uses 2."""

from typing import Any

import torch
from torch import nn
from torch.nn import functional

EXPERTS, CHOSEN, WIDTH, HIDDEN = 8, 2, 32, 64

# A module and its example inputs, as quant-export takes them from a factory.
Case = tuple[nn.Module, tuple[Any, ...]]


def _weight(*shape: int) -> nn.Parameter:
    return nn.Parameter(torch.randn(shape) / 6)


class Routed(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.router = nn.Linear(WIDTH, EXPERTS, bias=False)

    def choose(self, x: Any) -> tuple[Any, Any]:
        """Returns the weights and the indices of each token's experts."""
        logits, indices = self.router(x).topk(CHOSEN)
        return logits.softmax(-1), indices


class GatedExpert(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.gate_proj = nn.Linear(WIDTH, HIDDEN, bias=False)
        self.up_proj = nn.Linear(WIDTH, HIDDEN, bias=False)
        self.down_proj = nn.Linear(HIDDEN, WIDTH, bias=False)

    def forward(self, x: Any) -> Any:
        return self.down_proj(functional.silu(self.gate_proj(x)) * self.up_proj(x))


class Listed(Routed):
    """Each expert is a module that sees every token."""

    def __init__(self) -> None:
        super().__init__()
        self.experts = nn.ModuleList(GatedExpert() for _ in range(EXPERTS))

    def forward(self, x: Any) -> Any:
        weights, indices = self.choose(x)
        routing = x.new_zeros(x.shape[0], EXPERTS).scatter(1, indices, weights)
        result = torch.zeros_like(x)
        for index, expert in enumerate(self.experts):
            result = result + routing[:, index, None] * expert(x)
        return result


class Joined(Listed):
    """The results of those modules are stacked."""

    def forward(self, x: Any) -> Any:
        weights, indices = self.choose(x)
        routing = x.new_zeros(x.shape[0], EXPERTS).scatter(1, indices, weights)
        return (torch.stack([expert(x) for expert in self.experts], 1) * routing[..., None]).sum(1)


class Stacked(Routed):
    """One product computes all experts for every token."""

    def __init__(self) -> None:
        super().__init__()
        self.gate_proj = _weight(EXPERTS, HIDDEN, WIDTH)
        self.up_proj = _weight(EXPERTS, HIDDEN, WIDTH)
        self.down_proj = _weight(EXPERTS, WIDTH, HIDDEN)

    def forward(self, x: Any) -> Any:
        weights, indices = self.choose(x)
        routing = (functional.one_hot(indices, EXPERTS) * weights.unsqueeze(-1)).sum(1)
        gate = torch.einsum("td,ehd->eth", x, self.gate_proj)
        up = torch.einsum("td,ehd->eth", x, self.up_proj)
        each = torch.bmm(functional.silu(gate) * up, self.down_proj.transpose(1, 2))
        return torch.einsum("te,etd->td", routing, each)


class Gathered(Routed):
    """Each token gathers the weights of its experts, which have biases and no gate."""

    def __init__(self) -> None:
        super().__init__()
        self.up_proj = _weight(EXPERTS, HIDDEN, WIDTH)
        self.up_bias = _weight(EXPERTS, HIDDEN)
        self.down_proj = _weight(EXPERTS, WIDTH, HIDDEN)
        self.down_bias = _weight(EXPERTS, WIDTH)

    def forward(self, x: Any) -> Any:
        weights, indices = self.choose(x)
        up = torch.einsum("td,tkhd->tkh", x, self.up_proj[indices]) + self.up_bias[indices]
        each = torch.einsum("tkh,tkdh->tkd", functional.gelu(up), self.down_proj[indices])
        return ((each + self.down_bias[indices]) * weights.unsqueeze(-1)).sum(1)


def moe_hf() -> Case:
    from transformers.models.mixtral.modeling_mixtral import MixtralConfig, MixtralSparseMoeBlock

    config = MixtralConfig(
        hidden_size=WIDTH,
        intermediate_size=HIDDEN,
        num_local_experts=EXPERTS,
        num_experts_per_tok=CHOSEN,
    )
    block = MixtralSparseMoeBlock(config)
    for parameter in block.parameters():
        nn.init.normal_(parameter, std=1 / 6)
    return block, (torch.randn(1, 12, WIDTH),)


def moe_list() -> Case:
    return Listed(), (torch.randn(12, WIDTH),)


def moe_joined() -> Case:
    return Joined(), (torch.randn(12, WIDTH),)


def moe_stacked() -> Case:
    return Stacked(), (torch.randn(12, WIDTH),)


def unloaded() -> Case:
    with torch.device("meta"):
        module = nn.Sequential(Gathered(), nn.BatchNorm1d(WIDTH))
    return module, (torch.randn(12, WIDTH),)


def moe_gather() -> Case:
    return Gathered(), (torch.randn(12, WIDTH),)
