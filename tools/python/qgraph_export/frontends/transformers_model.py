"""Text, image and speech models from Hugging Face Transformers."""

import inspect
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import torch

from ..audio import FeatureExtractor
from ..errors import UserError
from ..model import Array, ImageTransform, Tensors
from ..shapes import Input, InputOptions
from ..torch_model import to_torch
from .image_processor import ImageProcessor
from .pretrained import PretrainedModel

_DEFAULT_TOKENS = 128
_DEFAULT_IMAGE_SIZE = 224
_AUDIO_INPUTS = ("input_features", "input_values")


class _Encoder(torch.nn.Module):
    """Holds the whole model, so that layers and weights keep the names that they have there."""

    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = model

    def forward(self, **inputs: Any) -> Any:
        return self.model.get_encoder()(**inputs)


class TransformersModel(PretrainedModel):
    """The architecture that the model's configuration names, in f32, with eager attention."""

    def example(self) -> Tensors:
        """Returns random tokens of the vocabulary, none of them masked."""
        tensors = super().example()
        generator = np.random.default_rng(0)
        for name, tensor in tensors.items():
            if name.endswith("input_ids"):
                tensor[...] = generator.integers(0, self._vocabulary(name), tensor.shape)
            elif name in ("attention_mask", "token_type_ids"):
                tensor[...] = name == "attention_mask"
        return tensors

    def image_transform(self) -> ImageTransform:
        """Returns the image processor that is saved with the model."""
        target = self.inputs[0]
        return ImageProcessor(self._source, target.sizes[1]).transform(target)

    def audio_samples(self, paths: Sequence[Path], *, ragged: bool = False) -> Iterator[Tensors]:
        """Uses the feature extractor that is saved with the model."""
        main = self.inputs[0]
        if main.name not in _AUDIO_INPUTS:
            raise UserError(f"--audio needs a speech model, but this one takes {main}")
        tokens = [each for each in self.inputs if each.name == "decoder_input_ids"]
        heard = [each for each in self.inputs if each not in tokens]
        extractor = FeatureExtractor(self._source, main.name)
        for sample in extractor.samples(paths, heard, ragged=ragged):
            yield sample | {each.name: self._transcribe(sample, each) for each in tokens}

    def _vocabulary(self, tokens: str) -> int:
        """A model that is made of two has a configuration for each."""
        half = "decoder" if tokens.startswith("decoder") else "encoder"
        config = self._pretrained.config
        return int(getattr(config, half, config).vocab_size)

    def _transcribe(self, sample: Tensors, target: Input) -> Array:
        """Returns the decoder's start token, and after it the likeliest token at each step."""
        model, length = self._pretrained, target.sizes[1]
        ids = torch.tensor([[model.generation_config.decoder_start_token_id]])
        if length > 1:
            if next(model.parameters()).is_meta:
                raise UserError(f"{target} needs the model to run: drop --weights-as-arguments")
            inputs = {name: to_torch(value) for name, value in sample.items()}
            with torch.no_grad():
                encoded = model.get_encoder()(**inputs)
                while ids.shape[1] < length:
                    logits = model(**inputs, encoder_outputs=encoded, decoder_input_ids=ids).logits
                    ids = torch.cat([ids, logits[:, -1:].argmax(-1)], dim=1)
        return ids.numpy().astype(target.dtype)


def without_cache(
    module: Any, source: str, options: InputOptions, *, encoder_only: bool
) -> TransformersModel:
    """Returns the whole model, or the encoder of one that has a decoder too."""
    is_encoder_only = encoder_only and module.config.is_encoder_decoder
    called = module.get_encoder() if is_encoder_only else module
    inputs = options.apply(default_inputs(module, called, source, options))
    exported = _Encoder(module) if is_encoder_only else module
    model = TransformersModel(exported, inputs, module, source)
    model.is_encoder_only = is_encoder_only
    return model


def default_inputs(module: Any, called: Any, source: str, options: InputOptions) -> list[Input]:
    """`called` is the module, or its encoder."""
    config = module.config
    accepted = inspect.signature(called.forward).parameters
    main = module.main_input_name
    if main == "input_ids":
        length = min(_DEFAULT_TOKENS, count_text_positions(config) or _DEFAULT_TOKENS)
        names = [main, "attention_mask"]
        if getattr(config, "type_vocab_size", 0) > 1:
            names.append("token_type_ids")
        inputs = [Input(name, (1, length), "int64") for name in names if name in accepted]
    elif main == "pixel_values":
        inputs = [Input(main, (1, *_image_shape(getattr(config, "encoder", config), source)))]
    elif main in _AUDIO_INPUTS and all(each.name not in (None, main) for each in options.shapes):
        inputs = [FeatureExtractor(source, main).default_input()]
    else:
        inputs = [Input(main, None)]
    if config.is_encoder_decoder and "decoder_input_ids" in accepted:
        inputs.append(Input("decoder_input_ids", (1, 1), "int64"))
    for option in options.shapes:
        if option.name and all(option.name != each.name for each in inputs):
            if option.name not in accepted:
                known = ", ".join(each.name for each in inputs)
                raise UserError(f"the model has no input '{option.name}'; its inputs are: {known}")
            inputs.append(Input(option.name, None))
    return inputs


def count_text_positions(config: Any) -> int | None:
    """Returns the most tokens that `input_ids` may have, if the configuration limits them."""
    return getattr(getattr(config, "encoder", config), "max_position_embeddings", None)


def _image_shape(config: Any, source: str) -> tuple[int, ...]:
    """The configuration may give the size of training instead, so it comes second."""
    channels = getattr(config, "num_channels", 3)
    with suppress(UserError):
        return tuple(ImageProcessor(source, channels).shape)
    size = getattr(config, "image_size", _DEFAULT_IMAGE_SIZE)
    return (channels, *((size, size) if isinstance(size, int) else size))
