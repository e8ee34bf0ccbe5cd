"""The attention and the mask that Transformers lets us supply to a decoder with a cache."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import torch
import transformers

from .errors import UserError

_IMPLEMENTATION = "qgraph"
# What models pass to their attention that has no bearing on its result, or that the mask covers.
_IGNORED = ("dropout", "output_attentions", "position_ids", "sliding_window", "use_cache")


def unsupported(reason: str) -> UserError:
    """Returns the error for a model that cannot have a cache."""
    return UserError(f"--kv-cache does not support this model: {reason}")


@dataclass
class Mask:
    """The model's rule for which keys a query sees, and the masks that were made from it."""

    rule: Callable[..., Any]
    # The keys that are no padding, if the model was told.
    visible: Any
    _by_heads: dict[tuple[int, int], Any] = field(default_factory=dict)

    def bias(self, positions: Any, groups: int, group_size: int, length: Any) -> Any:
        """Returns what to add to the scores, which are [batch * groups, rows, length]."""
        if (groups, group_size) not in self._by_heads:
            queries = positions.expand(group_size, -1).contiguous().flatten().unsqueeze(1)
            zero = torch.zeros((), dtype=torch.int64)
            seen = self.rule(zero, zero, queries, torch.arange(length).unsqueeze(0))
            if self.visible is not None:
                seen = seen & _repeat_for_groups(self.visible, groups)
            lowest = torch.finfo(torch.float32).min
            self._by_heads[groups, group_size] = torch.where(seen, 0.0, lowest)
        return self._by_heads[groups, group_size]


def _repeat_for_groups(visible: Any, groups: int) -> Any:
    """The mask of a lone sequence broadcasts as it is."""
    if len(visible) == 1:
        return visible
    return visible.unsqueeze(1).expand(-1, groups, -1).contiguous().flatten(0, 1).unsqueeze(1)


def check_arguments(mask: Any, options: Mapping[str, Any], *also_known: str) -> None:
    """Refuses what a model passes to its attention, and `attend` would leave out."""
    known = ("scaling", "softcap", *also_known, *_IGNORED)
    for name, option in options.items():
        if name not in known and isinstance(option, torch.Tensor):
            raise unsupported(f"its attention also takes '{name}'")
    if not isinstance(mask, Mask | None):
        raise unsupported("it makes its own attention mask")


def attend(
    query: Any,
    keys: Any,
    values: Any,
    mask: Mask | None,
    positions: Any,
    options: Mapping[str, Any],
) -> Any:
    """The queries that share keys are rows of one product.

    Keys and values have one axis for the batch and the heads. `options` has the keyword arguments
    that the model passes to its attention.
    """
    scaling, softcap, position_bias = map(options.get, ("scaling", "softcap", "position_bias"))
    batch, heads, tokens, size = query.shape
    matrices, length, _ = keys.shape
    groups = matrices // batch

    def grouped(tensor: Any) -> Any:
        return tensor.reshape(matrices, heads // groups, tokens, -1).contiguous().flatten(1, 2)

    scores = torch.bmm(grouped(query), keys.transpose(1, 2)) * (scaling or size**-0.5)
    if softcap:
        scores = torch.tanh(scores / softcap) * softcap
    if position_bias is not None:
        scores = scores + (position_bias.squeeze(0) if heads == groups else grouped(position_bias))
    if mask is not None:
        scores = scores + mask.bias(positions, groups, heads // groups, length)
    mixed = torch.bmm(scores.softmax(-1), values).unflatten(1, (heads // groups, tokens))
    return mixed.flatten(0, 1).unflatten(0, (batch, heads)).transpose(1, 2).contiguous()


@contextmanager
def replacing_attention(model: Any, attention: Callable[..., Any]) -> Iterator[None]:
    """Within the block, the model calls `attention`, and each of its masks is a `Mask`."""
    transformers.AttentionInterface.register(_IMPLEMENTATION, attention)
    transformers.AttentionMaskInterface.register(_IMPLEMENTATION, _make_mask)
    model.set_attn_implementation(_IMPLEMENTATION)
    try:
        yield
    finally:
        model.set_attn_implementation("eager")


def _make_mask(
    *,
    mask_function: Callable[..., Any],
    attention_mask: Any = None,
    use_vmap: bool = False,
    **_: Any,
) -> Mask:
    if use_vmap:
        raise unsupported("its mask is not that of a causal model")
    return Mask(mask_function, attention_mask)
