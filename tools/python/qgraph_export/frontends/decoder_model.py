"""A causal language model from Transformers, with a key-value cache."""

import copy
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch._subclasses.fake_tensor import FakeTensorMode
from torch_mlir import ir

from ..attention import unsupported
from ..conditions import Condition, size_name
from ..decoder import Decoder
from ..errors import UserError, explained
from ..model import Array, Tensors, random_tensors
from ..shapes import Input, InputOptions
from ..torch_model import to_numpy, to_torch
from .pretrained import PretrainedModel

_DEFAULT_TOKENS = 128
_TOKEN_INPUTS = ("input_ids", "attention_mask")
_POSITION_KEYS = ("max_target_positions", "max_position_embeddings")
_ATTENTION_LAYERS = {"attention", "full_attention", "sliding_attention", "chunked_attention"}


class CachedModel(PretrainedModel):
    """Takes tokens, their mask, a key and a value cache for each layer, and then any `others`."""

    by_keyword = False

    def __init__(
        self,
        decoder: Any,
        source: str,
        config: Any,
        capacity: int,
        tokens: Sequence[Input],
        rows: Mapping[str, Any],
        others: Sequence[Input] = (),
    ) -> None:
        """`rows` has the name of each updated cache, and some rows for it."""
        self._config = config
        self._capacity = capacity
        self._batch = batch = tokens[0].sizes[0]
        self._caches = [
            Input(name.replace("present", "past"), (batch, each.shape[1], capacity, each.shape[3]))
            for name, each in rows.items()
        ]
        super().__init__(decoder, [*tokens, *self._caches, *others], decoder.model, source)

    def example(self) -> Tensors:
        """Returns a prompt of random tokens, and empty caches."""
        shape = self.inputs[0].sizes
        ids = np.random.default_rng(0).integers(0, self._config.vocab_size, shape)
        return {"input_ids": ids, "attention_mask": np.ones_like(ids), **self.initial_state()}

    def initial_state(self) -> Tensors:
        """Returns empty caches."""
        return {each.name: np.zeros(each.sizes, each.dtype) for each in self._caches}

    def tracing_arguments(self) -> tuple[Any, ...]:
        """Has earlier tokens, lest `torch.export` take the two lengths to be equal."""
        tokens = (torch.ones((self._batch, length), dtype=torch.int64) for length in (2, 5))
        others = (torch.empty(e.sizes, dtype=getattr(torch, e.dtype)) for e in self.inputs[2:])
        return *tokens, *others

    def to_mlir(self, *, weights_as_arguments: bool = False) -> Any:
        """Also marks the caches as updated in place."""
        module = super().to_mlir(weights_as_arguments=weights_as_arguments)
        with module.context:
            _mark_aliases(ir.SymbolTable(module.operation)["main"])
        return module

    def own_assertions(self) -> list[tuple[Condition, str]]:
        """Asserts, before any cache is written, that 1 <= tokens <= length <= capacity."""
        tokens, length, capacity = size_name(0, 1), size_name(1, 1), self._capacity
        return [
            (Condition(f"1 <= {tokens}"), "input_ids is empty"),
            (Condition(f"{tokens} <= {length}"), "attention_mask is shorter than input_ids"),
            (Condition(f"{length} <= {capacity}"), f"the cache holds only {capacity} tokens"),
        ]

    def further_examples(self) -> dict[str, Tensors]:
        """Returns one token and then two after earlier ones, of which the first may be masked."""
        caches = random_tensors(self._caches)
        ids, length = self.spread_example()["input_ids"], min(self._capacity, 7)
        mask = _pad_left(self._batch, length, most=1)
        return {
            f"a step of {tokens}": {"input_ids": ids[:, :tokens], "attention_mask": mask, **caches}
            for tokens in (1, 2)
            if tokens < length
        }


class DecoderModel(CachedModel):
    """A causal language model."""

    def __init__(
        self, model: Any, source: str, options: InputOptions, capacity: int, *, all_logits: bool
    ) -> None:
        config = model.config.get_text_config()
        if not model.can_generate() or config.is_encoder_decoder:
            raise unsupported(f"{type(model).__name__} is no causal language model")
        if others := set(getattr(config, "layer_types", None) or ()) - _ATTENTION_LAYERS:
            raise unsupported(f"it has layers of type '{min(others)}'")
        if not model._can_set_attn_implementation():
            raise unsupported("its attention does not use Transformers' AttentionInterface")
        check_capacity(config, capacity)

        decoder = Decoder(model.eval(), all_logits=all_logits)
        tokens = torch.ones((1, 2), dtype=torch.int64)
        rows = run_without_values(decoder, input_ids=tokens, attention_mask=tokens)
        del rows["logits"]
        if not rows:
            raise unsupported("its attention does not use Transformers' AttentionInterface")
        described = describe_tokens(options, capacity)
        super().__init__(decoder, source, config, capacity, described, rows)

    def further_examples(self) -> dict[str, Tensors]:
        """A batch also gets prompts of different lengths."""
        examples = super().further_examples()
        if self._batch > 1:
            prompts = self.spread_example()
            length = prompts["input_ids"].shape[1]
            mask = _pad_left(self._batch, length, most=length - 1)
            examples["padded prompts"] = prompts | {"attention_mask": mask}
        return examples

    def reference(self, tensors: Tensors) -> Tensors:
        """Takes each whole prompt's logits from Transformers' own attention, without a cache."""
        results = super().reference(tensors)
        ids, mask = tensors["input_ids"], tensors["attention_mask"]
        if ids.shape != mask.shape:
            return results
        for logits, tokens, seen in zip(results["logits"], ids, mask != 0, strict=True):
            padding = int(seen.argmax()) if self._batch > 1 else 0
            if seen[padding:].all():
                with explained("run the model without a cache"), torch.no_grad():
                    own = self.module.inner.own_logits(to_torch(tokens[np.newaxis, padding:]))[0]
                logits[-len(own) :] = to_numpy(own)
        return results


def _pad_left(batch: int, length: int, most: int) -> Array:
    """Returns a mask that hides `most` tokens of the first sequence, and fewer of later ones."""
    hidden = np.linspace(most, 0, batch).round()
    return (np.arange(length) >= hidden[:, np.newaxis]).astype(np.int64)


def check_capacity(config: Any, capacity: int) -> None:
    """Refuses a cache with more rows than the decoder has positions."""
    longest = next(filter(None, (getattr(config, key, None) for key in _POSITION_KEYS)), None)
    if longest and capacity > longest:
        raise UserError(f"--kv-cache {capacity} exceeds the model's {longest} positions")


def describe_tokens(options: InputOptions, capacity: int) -> list[Input]:
    """The length is dynamic, so `--shape` chooses the batch, and the length of samples."""
    default = (1, min(_DEFAULT_TOKENS, capacity))
    ids, mask = options.apply([Input(name, default, "int64") for name in _TOKEN_INPUTS])
    if ids.sizes[1] > capacity or ids.dtype != "int64" or mask.sizes != ids.sizes:
        raise UserError(f"with --kv-cache {capacity}, --shape must be BxN, for N up to {capacity}")
    return [replace(each, dynamic=frozenset({1})) for each in (ids, mask)]


def run_without_values(module: Any, **inputs: Any) -> Any:
    """Returns the module's results as tensors that have only shapes."""
    # A run may leave tensors in the modules, so a copy runs, which shares the weights.
    module = copy.deepcopy(module, {id(each): each for each in module.parameters()})
    with explained("run the model with a cache"), FakeTensorMode(allow_non_fake_inputs=True):
        state, inputs = (
            {name: torch.empty(each.shape, dtype=each.dtype) for name, each in tensors}
            for tensors in (module.named_parameters(), inputs.items())
        )
        return torch.func.functional_call(module, state, (), inputs)


def _mark_aliases(entry: Any) -> None:
    logits, *caches = entry.attributes["res_attrs"]
    for index, cache in enumerate(caches):
        argument = ir.IntegerAttr.get(ir.IntegerType.get_signless(64), len(_TOKEN_INPUTS) + index)
        name = cache["qgraph.name"]
        caches[index] = ir.DictAttr.get({"qgraph.name": name, "qgraph.aliases": argument})
    entry.attributes["res_attrs"] = ir.ArrayAttr.get([logits, *caches])
