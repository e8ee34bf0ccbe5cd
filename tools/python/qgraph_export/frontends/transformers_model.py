"""Text, image and speech models from Hugging Face Transformers."""

import inspect
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers

from ..audio import FeatureExtractor
from ..errors import UserError, explained
from ..model import Array, ImageTransform, Model, ModelOptions, Tensors
from ..shapes import Input, InputOptions
from ..torch_model import to_torch
from ..weights import parameters_on_meta
from .checkpoint import load_checkpoint, untie_head
from .decoder_model import DecoderModel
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

    def __init__(
        self, module: Any, source: str, options: InputOptions, *, encoder_only: bool = False
    ) -> None:
        self._config = module.config
        self.is_encoder_only = encoder_only and self._config.is_encoder_decoder
        exported = called = module
        if self.is_encoder_only:
            exported, called, self.root = _Encoder(module), module.get_encoder(), "inner.model"
        inputs = options.apply(_default_inputs(module, called, source, options))
        super().__init__(exported, inputs, module, source, by_keyword=True)

    def example(self) -> Tensors:
        """Returns random tokens of the vocabulary, none of them masked."""
        tensors = super().example()
        generator = np.random.default_rng(0)
        for name, tensor in tensors.items():
            if name.endswith("input_ids"):
                tensor[...] = generator.integers(0, self._config.vocab_size, tensor.shape)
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


def load_transformers(source: str, options: InputOptions, settings: ModelOptions) -> Model:
    """Loads a model by name or folder."""

    def build(config: Any, *, needs_weights: bool = False) -> Model:
        with explained(f"load the Transformers model '{source}'"):
            module, missing = _load(source, config, needs_weights=needs_weights)
        model: PretrainedModel
        if capacity := settings.cache_capacity:
            model = DecoderModel(module, source, options, capacity, all_logits=settings.all_logits)
        else:
            model = TransformersModel(module, source, options, encoder_only=settings.encoder_only)
        model.missing_weights = missing
        model.rebuild = build
        return model

    with explained(f"load the Transformers model '{source}'"):
        config = transformers.AutoConfig.from_pretrained(source, trust_remote_code=False)
    return build(config, needs_weights=settings.needs_weights)


def _load(source: str, config: Any, *, needs_weights: bool) -> tuple[Any, set[str]]:
    config.use_cache = False
    architecture = (config.architectures or ["AutoModel"])[0]
    model_class = getattr(transformers, architecture, transformers.AutoModel)
    how = {"dtype": torch.float32, "attn_implementation": "eager"}
    if not needs_weights:
        vars(config).pop("quantization_config", None)
        build = getattr(model_class, "from_config", None) or model_class._from_config
        with parameters_on_meta():
            module = build(config, **how)
        untie_head(module, source)
        return module, set()
    return load_checkpoint(model_class, source, config, **how)


def _default_inputs(module: Any, called: Any, source: str, options: InputOptions) -> list[Input]:
    """`called` is the module, or its encoder."""
    config = module.config
    accepted = inspect.signature(called.forward).parameters
    main = module.main_input_name
    if main == "input_ids":
        length = min(_DEFAULT_TOKENS, getattr(config, "max_position_embeddings", _DEFAULT_TOKENS))
        names = [main, "attention_mask"]
        if getattr(config, "type_vocab_size", 0) > 1:
            names.append("token_type_ids")
        inputs = [Input(name, (1, length), "int64") for name in names if name in accepted]
    elif main == "pixel_values":
        inputs = [Input(main, (1, *_image_shape(config, source)))]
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


def _image_shape(config: Any, source: str) -> tuple[int, ...]:
    """The configuration may give the size of training instead, so it comes second."""
    channels = getattr(config, "num_channels", 3)
    with suppress(UserError):
        return tuple(ImageProcessor(source, channels).shape)
    size = getattr(config, "image_size", _DEFAULT_IMAGE_SIZE)
    return (channels, *((size, size) if isinstance(size, int) else size))
