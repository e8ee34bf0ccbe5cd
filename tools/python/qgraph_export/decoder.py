"""Gives a causal language model of Transformers a key-value cache of fixed capacity.

The model's own code runs, except for its attention and its mask, which Transformers lets us supply.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import torch
import transformers
from torch._subclasses.fake_tensor import DataDependentOutputException

from .cache_ops import first_rows, write_rows
from .errors import UserError

_IMPLEMENTATION = "qgraph"
# What models pass to their attention that has no bearing on its result, or that the mask covers.
_IGNORED = ("dropout", "output_attentions", "position_ids", "sliding_window", "use_cache")


def unsupported(reason: str) -> UserError:
    """Returns the error for a model that cannot have a cache."""
    return UserError(f"--kv-cache does not support this model: {reason}")


class _CacheStandIn:
    """What the model takes for its cache. It stores nothing, as `_Step.attend` does that."""

    is_compileable = False

    def __init__(self, start: Any, length: Any) -> None:
        self._start = start
        self._length = length

    def update(self, keys: Any, values: Any, *_args: Any, **_kwargs: Any) -> tuple[Any, Any]:
        return keys, values

    def get_seq_length(self, *_args: Any, **_kwargs: Any) -> Any:
        return self._start

    get_query_offset = get_seq_length

    def get_mask_sizes(self, *_args: Any, **_kwargs: Any) -> tuple[Any, int]:
        return self._length, 0


@dataclass
class _Mask:
    """The model's rule for which keys a query sees, and the masks that were made from it."""

    rule: Callable[..., Any]
    by_group_size: dict[int, Any] = field(default_factory=dict)


class _Step:
    """One call of the model. Each attention takes the next two caches, if there are any."""

    def __init__(self, tokens: Any, attention_mask: Any, caches: Sequence[Any] | None) -> None:
        self.length = attention_mask.shape[1]
        self.start = self.length - tokens
        self.updated: list[Any] = []
        self._positions = torch.arange(tokens) + self.start
        self._visible = attention_mask != 0
        self._caches = caches

    def attend(
        self,
        module: Any,
        query: Any,
        key: Any,
        value: Any,
        attention_mask: Any,
        scaling: float | None = None,
        softcap: float | None = None,
        **others: Any,
    ) -> tuple[Any, None]:
        """Attention in which the queries that share keys are rows of one product."""
        if not getattr(module, "is_causal", True) or others.get("is_causal") is False:
            raise unsupported("its attention is not causal")
        for name, other in others.items():
            if name not in _IGNORED and isinstance(other, torch.Tensor):
                raise unsupported(f"its attention also takes '{name}'")
        if not isinstance(attention_mask, _Mask):
            raise unsupported("it makes its own attention mask")
        _, heads, tokens, size = query.shape
        groups = key.shape[1]
        keys, values = self._remember(key), self._remember(value)
        rows = query.reshape(groups, heads // groups, tokens, size).contiguous().flatten(1, 2)
        scores = torch.bmm(rows, keys.transpose(1, 2)) * (scaling or size**-0.5)
        if softcap:
            scores = torch.tanh(scores / softcap) * softcap
        scores = scores + self._bias(attention_mask, heads // groups)
        mixed = torch.bmm(scores.softmax(-1), values).unflatten(1, (heads // groups, tokens))
        return mixed.flatten(0, 1).unsqueeze(0).transpose(1, 2).contiguous(), None

    def _remember(self, rows: Any) -> Any:
        """Writes rows to the next cache, and returns all that it holds by now."""
        if self._caches is None:
            cache = rows
        else:
            cache = write_rows(self._caches[len(self.updated)], rows, self.start)
        self.updated.append(cache)
        return first_rows(cache, self.length)

    def _bias(self, mask: _Mask, group_size: int) -> Any:
        """Returns what to add to the scores, of [group_size * tokens, length]."""
        if group_size not in mask.by_group_size:
            queries = self._positions.expand(group_size, -1).contiguous().flatten().unsqueeze(1)
            zero = torch.zeros((), dtype=torch.int64)
            seen = mask.rule(zero, zero, queries, torch.arange(self.length).unsqueeze(0))
            lowest = torch.finfo(torch.float32).min
            mask.by_group_size[group_size] = torch.where(seen & self._visible, 0.0, lowest)
        return mask.by_group_size[group_size]


def _make_mask(*, mask_function: Callable[..., Any], use_vmap: bool = False, **_: Any) -> _Mask:
    if use_vmap:
        raise unsupported("its mask is not that of a causal model")
    return _Mask(mask_function)


class Decoder(torch.nn.Module):
    """Maps new tokens, a mask over all tokens and the caches to logits and the updated caches."""

    def __init__(self, model: Any, *, all_logits: bool) -> None:
        super().__init__()
        self.model = model
        self._logits_to_keep = 0 if all_logits else 1
        # The name must be known by now. Each call puts its own step behind it.
        transformers.AttentionInterface.register(_IMPLEMENTATION, _Step.attend)
        transformers.AttentionMaskInterface.register(_IMPLEMENTATION, _make_mask)
        model.set_attn_implementation(_IMPLEMENTATION)

    def own_logits(self, input_ids: Any) -> Any:
        """Returns the logits that the model gives with its own attention."""
        self.model.set_attn_implementation("eager")
        try:
            return self.model(input_ids=input_ids, logits_to_keep=self._logits_to_keep).logits
        finally:
            self.model.set_attn_implementation(_IMPLEMENTATION)

    def forward(self, input_ids: Any, attention_mask: Any, *caches: Any) -> dict[str, Any]:
        """Without caches, the tokens are the first and the results hold just their rows."""
        step = _Step(input_ids.shape[1], attention_mask, caches or None)
        transformers.AttentionInterface.register(_IMPLEMENTATION, step.attend)
        # The model gets no position_ids, since only it knows where its positions begin.
        stand_in = _CacheStandIn(step.start, step.length)
        try:
            logits = self.model(
                input_ids=input_ids,
                cache=stand_in,
                logits_to_keep=self._logits_to_keep,
            ).logits
        except AttributeError as error:
            if error.obj is stand_in:
                raise unsupported(f"it needs a cache that has '{error.name}'") from error
            if isinstance(error.obj, _Mask):
                raise unsupported("it makes its own attention mask") from error
            raise
        except DataDependentOutputException as error:
            raise unsupported("it branches on the values of tensors") from error
        results = {"logits": logits}
        for index, cache in enumerate(step.updated):
            results[f"present.{index // 2}.{('key', 'value')[index % 2]}"] = cache
        return results
