"""Splits an encoder-decoder model of Transformers at the keys and values of its cross-attention.

Both halves call the whole model with a cache of ours. What does not reach their results is dropped.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from types import SimpleNamespace
from typing import Any

import torch
from transformers import DynamicCache, EncoderDecoderCache
from transformers.modeling_outputs import BaseModelOutput

from .attention import attend, check_arguments, replacing_attention, unsupported
from .decoder import Step, name_caches


class _SelfAttentionStep(Step):
    """The model gets all keys back, since a relative position bias takes its size from them."""

    def update(self, keys: Any, values: Any, *_args: Any, **_kwargs: Any) -> tuple[Any, Any]:
        return self.remember(keys).unsqueeze(0), self.remember(values).unsqueeze(0)

    def attend(
        self, _module: Any, query: Any, key: Any, value: Any, attention_mask: Any, **options: Any
    ) -> tuple[Any, None]:
        """Serves cross-attention too."""
        check_arguments(attention_mask, options, "position_bias")
        keys, values = key.squeeze(0), value.squeeze(0)
        return attend(query, keys, values, attention_mask, self.positions, options), None


class _CrossCache:
    """Holds the keys and values that it is given, or else gathers those that the model computes."""

    def __init__(self, tensors: Sequence[Any]) -> None:
        pairs = zip(tensors[::2], tensors[1::2], strict=True)
        self.layers = [SimpleNamespace(keys=keys, values=values) for keys, values in pairs]
        self.computed: list[Any] = []

    def update(self, keys: Any, values: Any, *_args: Any, **_kwargs: Any) -> tuple[Any, Any]:
        if self.layers:
            raise unsupported("it computes the keys of its cross-attention at every step")
        self.computed += [keys, values]
        return keys, values


class _BothCaches(EncoderDecoderCache):
    """Models tell their two kinds of attention apart only for a cache of this class."""

    # Every layer keeps all its rows.
    is_sliding = is_linear = is_dummy = ()

    def __init__(self, step: Step, cross: _CrossCache) -> None:
        self.self_attention_cache: Any = step
        self.cross_attention_cache: Any = cross
        self.is_updated = dict.fromkeys(range(len(cross.layers)), True)

    def get_query_offset(self, *_args: Any, **_kwargs: Any) -> Any:
        return self.get_seq_length()


@contextmanager
def _stepping(model: Any, step: _SelfAttentionStep) -> Iterator[None]:
    """A decoder whose attention cannot be replaced keeps its own, on our caches."""
    decoder = model.get_decoder()
    is_replaceable = decoder._can_set_attn_implementation()
    replaced = replacing_attention(decoder, step.attend) if is_replaceable else nullcontext()
    with step.refusing_surprises(), replaced:
        yield


class EncoderHalf(torch.nn.Module):
    """Maps the model's inputs to the keys and values of each layer's cross-attention."""

    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = model

    def forward(self, **inputs: Any) -> dict[str, Any]:
        """Has the decoder take one token, which makes it compute them."""
        encoded = self.model.get_encoder()(**inputs)
        step, cross = _SelfAttentionStep(1, 1, ()), _CrossCache(())
        with _stepping(self.model, step):
            self.model(
                encoder_outputs=encoded,
                decoder_input_ids=torch.zeros((1, 1), dtype=torch.int64),
                cache=_BothCaches(step, cross),
                use_cache=True,
            )
        if not cross.computed or len(cross.computed) != len(step.updated):
            raise unsupported("not every layer of its decoder caches a cross-attention")
        return name_caches("cross", [each.contiguous() for each in cross.computed])


class DecoderHalf(torch.nn.Module):
    """Like `Decoder`. After the caches, it takes the encoder's results, and then any mask."""

    def __init__(self, model: Any, cache_count: int, width: int, *, all_logits: bool) -> None:
        """`width` is that of the encoder's states."""
        super().__init__()
        self.model = model
        self._cache_count = cache_count
        self._width = width
        self._all_logits = all_logits

    def forward(self, input_ids: Any, attention_mask: Any, *tensors: Any) -> dict[str, Any]:
        """Returns the logits and the updated caches."""
        caches, cross, masks = self._split(tensors)
        step = _SelfAttentionStep(input_ids.shape[1], attention_mask.shape[1], caches)
        both = _BothCaches(step, _CrossCache(cross))
        with _stepping(self.model, step):
            logits = self._logits(input_ids, attention_mask, both, masks)
        return {"logits": logits, **name_caches("present", step.updated)}

    def own_results(self, input_ids: Any, attention_mask: Any, *tensors: Any) -> dict[str, Any]:
        """Returns the same from Transformers' own attention and caches."""
        caches, cross, masks = self._split(tensors)
        length = attention_mask.shape[1]
        earlier = [each[:, :, : length - input_ids.shape[1]] for each in caches]
        own, crossed = (
            DynamicCache(list(zip(e[::2], e[1::2], strict=True))) for e in (earlier, cross)
        )
        logits = self._logits(input_ids, attention_mask, EncoderDecoderCache(own, crossed), masks)
        if logits.isnan().all():
            raise unsupported("its decoder reads the encoder's states outside cross-attention")
        rows = [each for layer in own.layers for each in (layer.keys, layer.values)]
        updated = [
            old.slice_scatter(new, 2, 0, length) for old, new in zip(caches, rows, strict=True)
        ]
        return {"logits": logits, **name_caches("present", updated)}

    def _split(self, tensors: Sequence[Any]) -> tuple[Sequence[Any], ...]:
        count = self._cache_count
        return tensors[:count], tensors[count : 2 * count], tensors[2 * count :]

    def _logits(self, input_ids: Any, attention_mask: Any, cache: Any, masks: Sequence[Any]) -> Any:
        # Only the shape of the states may count, which NaN makes sure of.
        length = cache.cross_attention_cache.layers[0].keys.shape[2]
        states = torch.full((1, length, self._width), torch.nan)

        def keep_last(_head: Any, arguments: tuple[Any, ...]) -> tuple[Any, ...]:
            return arguments if self._all_logits else (arguments[0][:, -1:], *arguments[1:])

        with self.model.get_output_embeddings().register_forward_pre_hook(keep_last):
            return self.model(
                encoder_outputs=BaseModelOutput(states),
                decoder_input_ids=input_ids,
                decoder_attention_mask=attention_mask,
                cache=cache,
                use_cache=True,
                **({"attention_mask": masks[0]} if masks else {}),
            ).logits
