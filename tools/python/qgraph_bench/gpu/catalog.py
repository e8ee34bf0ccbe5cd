"""The models, and the inputs that each is timed on."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from qgraph_export.model import Array, Tensors

from .matrices import seeded_bytes

_KEPT_ELEMENTS = 1 << 15


@dataclass(frozen=True)
class Case:
    """One call of a model."""

    name: str
    # Of the images, or of the new tokens.
    shape: tuple[int, ...]
    # A decoder's tokens so far, the new ones included.
    length: int = 0


@dataclass(frozen=True)
class Model:
    """An architecture with seeded weights. Its cases run in order, on the same caches."""

    name: str
    # As the config.json of timm or Transformers.
    config: Mapping[str, Any]
    scheme: str
    cases: tuple[Case, ...]
    # Against the CPU target, in dB.
    least_sqnr: float

    @property
    def family(self) -> str:
        """`resnet`, `bert` or `llama`."""
        return str(self.config.get("model_type", "resnet"))

    def inputs(self, case: Case) -> Tensors:
        """Returns the arguments by name, without the caches."""
        seed, count = f"{self.name} {case.name}", math.prod(case.shape)
        if self.family == "resnet":
            pixels = seeded_bytes(seed, count).reshape(case.shape)
            return {"x": pixels.astype(np.float32) / 64 - 2}
        words = seeded_bytes(seed, 4 * count).view("<u4").reshape(case.shape).astype(np.int64)
        ids = words % self.config["vocab_size"]
        if self.family == "bert":
            mask = np.ones_like(ids)
            return {"input_ids": ids, "attention_mask": mask, "token_type_ids": words >> 31}
        return {"input_ids": ids, "attention_mask": np.ones((1, case.length), np.int64)}


def excerpt(result: Array) -> Array:
    """Returns the elements that are compared. An odd step meets every channel."""
    return result.ravel()[:: (result.size // _KEPT_ELEMENTS) | 1].copy()


def _resnet(batch: int, size: int) -> Model:
    case = Case(f"batch {batch}", (batch, 3, size, size))
    return Model("resnet50", {"architecture": "resnet50"}, "W8A8", (case,), 60)


def _bert(batch: int, tokens: int, **sizes: int) -> Model:
    case = Case(f"batch {batch} of {tokens} tokens", (batch, tokens))
    # A last bit in a norm flips codes, which leaves 35 dB. Another sequence's result has 10.
    return Model("bert", {"model_type": "bert", **sizes}, "W8A8", (case,), 28)


def _llama(long: int, short: int, **sizes: int) -> Model:
    cases = (
        Case(f"prompt of {long}", (1, long), long),
        *(Case(f"token {length}", (1, 1), length) for length in (long, short)),
    )
    config = {"model_type": "llama", "max_position_embeddings": long, "rms_norm_eps": 1e-5, **sizes}
    return Model("llama", config, "W4A16", cases, 35)


def _sizes(layers: int, width: int, inner: int, heads: int, vocabulary: int) -> dict[str, int]:
    return {
        "num_hidden_layers": layers,
        "hidden_size": width,
        "intermediate_size": inner,
        "num_attention_heads": heads,
        "vocab_size": vocabulary,
    }


def models(*, tiny: bool) -> dict[str, Model]:
    """Returns ResNet-50, BERT-base and TinyLlama's 1.1 billion weights, or small relatives."""
    if tiny:
        chosen = (
            _resnet(2, 64),
            _bert(2, 16, **_sizes(2, 128, 256, 2, 512)),
            _llama(160, 16, **_sizes(2, 256, 512, 4, 512), num_key_value_heads=2),
        )
    else:
        chosen = (
            _resnet(32, 224),
            _bert(32, 128, **_sizes(12, 768, 3072, 12, 30522)),
            _llama(2048, 128, **_sizes(22, 2048, 5632, 32, 32000), num_key_value_heads=4),
        )
    return {model.name: model for model in chosen}
