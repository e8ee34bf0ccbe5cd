"""Gives a causal language model of Transformers a key-value cache of fixed capacity.

The model's own code runs, except for its attention and its mask, which Transformers lets us supply.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import torch
from torch._subclasses.fake_tensor import DataDependentOutputException

from .attention import Mask, attend, check_arguments, replacing_attention, unsupported
from .cache_ops import first_rows, write_rows


def name_caches(prefix: str, caches: Sequence[Any]) -> dict[str, Any]:
    """Names the keys and the values of each layer, which alternate."""
    return {f"{prefix}.{i // 2}.{('key', 'value')[i % 2]}": each for i, each in enumerate(caches)}


class Step:
    """One call of a decoder, which the model takes for its cache."""

    is_compileable = False

    def __init__(self, tokens: Any, length: Any, caches: Sequence[Any]) -> None:
        self.positions = torch.arange(tokens) + (length - tokens)
        self.updated: list[Any] = []
        self._length = length
        self._start = length - tokens
        self._caches = caches

    def get_seq_length(self, *_args: Any, **_kwargs: Any) -> Any:
        """Returns the number of earlier tokens."""
        return self._start

    get_query_offset = get_seq_length

    def get_mask_sizes(self, *_args: Any, **_kwargs: Any) -> tuple[Any, int]:
        """Returns the number of keys, and the position of the first."""
        return self._length, 0

    def remember(self, rows: Any) -> Any:
        """Writes rows to the next cache, if there are any, and returns all that it holds by now."""
        if not self._caches:
            self.updated.append(rows)
            return rows.flatten(0, 1)
        self.updated.append(write_rows(self._caches[len(self.updated)], rows, self._start))
        return first_rows(self.updated[-1], self._length)

    @contextmanager
    def refusing_surprises(self) -> Iterator[None]:
        """Says why the model fails on a step or a mask of ours."""
        try:
            yield
        except AttributeError as error:
            if error.obj is self:
                raise unsupported(f"it needs a cache that has '{error.name}'") from error
            if isinstance(error.obj, Mask):
                raise unsupported("it makes its own attention mask") from error
            raise
        except DataDependentOutputException as error:
            raise unsupported("it branches on the values of tensors") from error


class _CausalStep(Step):
    """Each attention takes the next two caches."""

    def __init__(self, tokens: Any, attention_mask: Any, caches: Sequence[Any]) -> None:
        super().__init__(tokens, attention_mask.shape[1], caches)
        self._visible = attention_mask != 0

    def update(self, keys: Any, values: Any, *_args: Any, **_kwargs: Any) -> tuple[Any, Any]:
        return keys, values

    def attend(
        self, module: Any, query: Any, key: Any, value: Any, attention_mask: Any, **options: Any
    ) -> tuple[Any, None]:
        if not getattr(module, "is_causal", True) or options.get("is_causal") is False:
            raise unsupported("its attention is not causal")
        check_arguments(attention_mask, options)
        if attention_mask is None:
            raise unsupported("it makes its own attention mask")
        attention_mask.visible = self._visible
        keys, values = self.remember(key), self.remember(value)
        return attend(query, keys, values, attention_mask, self.positions, options), None


def _positions_without_padding(rows: Any, attention_mask: Any) -> dict[str, Any]:
    """Counts the visible tokens before each of `rows`, as Transformers' `generate` does.

    A lone sequence gets no `position_ids`, since only the model knows where its positions begin.
    """
    if len(attention_mask) == 1:
        return {}
    counts = (attention_mask != 0).cumsum(1).index_select(1, rows)
    return {"position_ids": (counts - 1).clamp(min=0)}


class Decoder(torch.nn.Module):
    """Maps new tokens, a mask over all tokens and the caches to logits and the updated caches."""

    def __init__(self, model: Any, *, all_logits: bool) -> None:
        super().__init__()
        self.model = model
        self._logits_to_keep = 0 if all_logits else 1

    def own_logits(self, input_ids: Any) -> Any:
        """Returns the logits that the model gives with its own attention."""
        return self.model(input_ids=input_ids, logits_to_keep=self._logits_to_keep).logits

    def forward(self, input_ids: Any, attention_mask: Any, *caches: Any) -> dict[str, Any]:
        """Without caches, the tokens are the first and the results hold just their rows."""
        step = _CausalStep(input_ids.shape[1], attention_mask, caches)
        with step.refusing_surprises(), replacing_attention(self.model, step.attend):
            logits = self.model(
                input_ids=input_ids,
                cache=step,
                logits_to_keep=self._logits_to_keep,
                **_positions_without_padding(step.positions, attention_mask),
            ).logits
        return {"logits": logits, **name_caches("present", step.updated)}
