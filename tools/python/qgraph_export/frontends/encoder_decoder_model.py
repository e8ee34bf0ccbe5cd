"""An encoder-decoder model from Transformers, as two functions with caches between and in them."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from transformers import DynamicCache, EncoderDecoderCache

from ..attention import unsupported
from ..conditions import Condition, size_name
from ..encoder_decoder import DecoderHalf, EncoderHalf
from ..errors import UserError, explained
from ..joining import join_functions
from ..model import Model, Tensors, random_tensors
from ..shapes import Input, InputOptions
from ..torch_model import results_to_numpy, to_torch
from .decoder_model import CachedModel, check_capacity, describe_tokens, run_without_values
from .transformers_model import TransformersModel, count_text_positions, default_inputs

_ENCODER_MASK = "encoder_attention_mask"
# Of the encoder's tokens in the decoder's example. No other axis should have this size.
_EXAMPLE_LENGTH = 11
_MOST_SAMPLED_TOKENS = 128


class _EncoderFunction(TransformersModel):
    def own_assertions(self) -> list[tuple[Condition, str]]:
        """The trace does not notice the end of a table in which positions are looked up."""
        if self.inputs[0].name != "input_ids":
            return []
        length = size_name(0, 1)
        assertions = [(Condition(f"1 <= {length}"), "input_ids is empty")]
        if most := count_text_positions(self._pretrained.config):
            message = f"the encoder has only {most} positions"
            assertions.append((Condition(f"{length} <= {most}"), message))
        return assertions


class _DecoderFunction(CachedModel):
    """`encoded` is what it takes from the encoder."""

    def __init__(
        self, half: DecoderHalf, source: str, capacity: int, encoded: Sequence[Input], past: Any
    ) -> None:
        self._encoded = [_with_length(each, _EXAMPLE_LENGTH) for each in encoded]
        tokens = describe_tokens(InputOptions(), capacity)
        config = half.model.get_decoder().config
        super().__init__(half, source, config, capacity, tokens, past, self._encoded)

    def example(self) -> Tensors:
        return super().example() | self._encoder_results()

    def further_examples(self) -> dict[str, Tensors]:
        """The encoder's text has another length at each step, and a masked token if it has two."""
        steps = {}
        for index, (name, step) in enumerate(super().further_examples().items()):
            steps[name] = step | self._encoder_results(1 + 4 * index)
            if index and _ENCODER_MASK in steps[name]:
                steps[name][_ENCODER_MASK][0, -1] = 0
        return steps

    def reference(self, tensors: Tensors) -> Tensors:
        with explained("run the model with Transformers' own caches"), torch.no_grad():
            arguments = (to_torch(tensors[each.name]) for each in self.inputs)
            return results_to_numpy(self.module.inner.own_results(*arguments))

    def own_assertions(self) -> list[tuple[Condition, str]]:
        lengths = [
            (each.name, size_name(self.inputs.index(each), axis))
            for each in self._encoded
            for axis in each.dynamic
        ]
        return super().own_assertions() + [
            (Condition(f"{size} == {lengths[0][1]}"), f"{name} is not as long as {lengths[0][0]}")
            for name, size in lengths[1:]
        ]

    def conditions(self) -> list[str]:
        """Leaves out that the encoder's results have one length."""
        return [each for each in super().conditions() if not ("cross." in each and "==" in each)]

    def _encoder_results(self, length: int = _EXAMPLE_LENGTH) -> Tensors:
        tensors = random_tensors(_with_length(each, length) for each in self._encoded)
        if _ENCODER_MASK in tensors:
            tensors[_ENCODER_MASK][...] = 1
        return tensors


class EncoderDecoderModel(TransformersModel):
    """It runs, and takes samples, as its encoder does. Its export has both halves."""

    def __init__(
        self, model: Any, source: str, options: InputOptions, capacity: int, *, all_logits: bool
    ) -> None:
        if not model.can_generate() or model.get_output_embeddings() is None:
            raise unsupported(f"{type(model).__name__} generates no tokens")
        check_capacity(model.get_decoder().config, capacity)
        self._capacity = capacity
        self._all_logits = all_logits
        encoder = EncoderHalf(model)
        super().__init__(encoder, _describe_inputs(model, source, options), model, source)
        self.encoder = _EncoderFunction(encoder, self.inputs, model, source)

        given = {e.name: torch.ones(e.sizes, dtype=getattr(torch, e.dtype)) for e in self.inputs}
        width = run_without_values(model.get_encoder(), **given)[0].shape[-1]
        cross = run_without_values(encoder, **given)
        dynamic = frozenset({2} if self.inputs[0].dynamic else ())
        encoded = [Input(name, tuple(e.shape), dynamic=dynamic) for name, e in cross.items()]
        encoded += [
            replace(each, name=_ENCODER_MASK)
            for each in self.inputs
            if each.name == "attention_mask"
        ]
        half = DecoderHalf(model, len(cross), width, all_logits=all_logits)
        # Self-attention has the heads of cross-attention, or else the trace fails.
        past = {name.replace("cross", "present"): each for name, each in cross.items()}
        self.decoder = _DecoderFunction(half, source, capacity, encoded, past)

    def functions(self) -> dict[str, Model]:
        """Returns both halves."""
        return {"encoder": self.encoder, "decoder": self.decoder}

    def to_mlir(self, *, weights_as_arguments: bool = False) -> Any:
        """Returns a module with `@encoder` and `@decoder`."""
        modules = {
            name: each.to_mlir(weights_as_arguments=weights_as_arguments)
            for name, each in self.functions().items()
        }
        return join_functions(modules)

    def write_weights(self, path: Path) -> bool:
        """Writes those of both halves."""
        self.encoder.weight_paths |= self.decoder.weight_paths
        return self.encoder.write_weights(path)

    def one_block(self) -> Model | None:
        """Has one block in each half."""
        return self.encoder.one_block()

    def initial_state(self) -> Tensors:
        """Returns the decoder's."""
        return self.decoder.initial_state()

    def samples_by_function(self, samples: Iterable[Tensors]) -> Iterator[tuple[str, Tensors]]:
        """The decoder gets the tokens that the model generates for each sample of the encoder."""
        generator = np.random.default_rng(0)
        for sample in samples:
            yield "encoder", sample
            encoded = self.encode(sample)
            tokens = self.generate(sample)[:, :-1]
            lengths = [tokens.shape[1]]
            if not self._all_logits and lengths[0] > 1:
                # Else the head would see only the states that end a sequence.
                lengths.append(generator.integers(lengths[0] // 2, lengths[0]))
            for ids in (tokens[:, :length] for length in lengths):
                yield "decoder", {"input_ids": ids, "attention_mask": np.ones_like(ids), **encoded}

    def encode(self, sample: Tensors) -> Tensors:
        """Returns what the decoder takes from the encoder."""
        mask = sample.get("attention_mask")
        return self.run(sample) | ({} if mask is None else {_ENCODER_MASK: mask})

    def generate(self, sample: Tensors) -> Any:
        """Returns the model's own prompt, and after it the likeliest token at each step."""
        longest = min(self._capacity, _MOST_SAMPLED_TOKENS) + 1
        with explained("generate the decoder's tokens"):
            generated = self._pretrained.generate(
                **{name: to_torch(each) for name, each in sample.items()},
                do_sample=False,
                num_beams=1,
                max_length=longest,
                use_cache=True,
                # Transformers' own has too few layers if the decoder is deeper than the encoder.
                cache=EncoderDecoderCache(DynamicCache(), DynamicCache()),
                return_dict_in_generate=True,
            )
        return generated.sequences[:, :longest].numpy()


def _with_length(encoded: Input, length: int) -> Input:
    shape = tuple(length if i in encoded.dynamic else n for i, n in enumerate(encoded.sizes))
    return replace(encoded, shape=shape)


def _describe_inputs(model: Any, source: str, options: InputOptions) -> list[Input]:
    """The length of text is dynamic, so `--shape` only chooses that of examples and samples."""
    inputs = options.apply(default_inputs(model, model.get_encoder(), source, options))
    if any(each.sizes[0] != 1 for each in inputs):
        raise UserError(f"with --kv-cache, a batch is one sequence, but --shape gives {inputs[0]}")
    if inputs[0].name != "input_ids":
        return inputs
    return [replace(each, dynamic=frozenset({1})) for each in inputs]
