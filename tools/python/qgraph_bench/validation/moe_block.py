"""Factories of a Mixtral block, for quant-export. Its weights are random."""

from typing import Any

import torch
from transformers.models.mixtral.modeling_mixtral import MixtralConfig, MixtralSparseMoeBlock

WIDTH, INTERMEDIATE, EXPERTS, CHOSEN = 1024, 3584, 8, 2


def make_block(chosen: int) -> Any:
    """Returns the block in which each token takes `chosen` experts. The weights never differ."""
    config = MixtralConfig(
        hidden_size=WIDTH,
        intermediate_size=INTERMEDIATE,
        num_local_experts=EXPERTS,
        num_experts_per_tok=chosen,
        experts_implementation="eager",
    )
    block = MixtralSparseMoeBlock(config).eval()
    generator = torch.Generator().manual_seed(0)
    for weight in block.parameters():
        torch.nn.init.normal_(weight, std=weight.shape[-1] ** -0.5, generator=generator)
    return block


def sparse() -> tuple[Any, tuple[Any, ...]]:
    """The block as Mixtral has it."""
    return make_block(CHOSEN), (torch.zeros(1, 3, WIDTH),)


def dense() -> tuple[Any, tuple[Any, ...]]:
    """The block with every expert chosen."""
    return make_block(EXPERTS), (torch.zeros(1, 3, WIDTH),)
