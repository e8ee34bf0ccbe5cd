"""Loads a model from Hugging Face Transformers, in the form that the options ask for."""

import json
from pathlib import Path
from typing import Any

import torch
import transformers
from transformers.utils import cached_file

from ..errors import explained
from ..model import Model, ModelOptions
from ..shapes import InputOptions
from ..weights import parameters_on_meta
from .checkpoint import compute_unsaved_tables, load_checkpoint, untie_head
from .decoder_model import DecoderModel
from .encoder_decoder_model import EncoderDecoderModel
from .pretrained import PretrainedModel
from .transformers_model import without_cache


def load_transformers(source: str, options: InputOptions, settings: ModelOptions) -> Model:
    """Loads a model by name or folder."""

    def build(config: Any, *, needs_weights: bool = False) -> Model:
        with explained(f"load the Transformers model '{source}'"):
            module, missing = _load(source, config, needs_weights=needs_weights)
        model: Model
        if capacity := settings.cache_capacity:
            cached = EncoderDecoderModel if config.is_encoder_decoder else DecoderModel
            model = cached(module, source, options, capacity, all_logits=settings.all_logits)
        else:
            model = without_cache(module, source, options, encoder_only=settings.encoder_only)
        for function in model.functions().values():
            assert isinstance(function, PretrainedModel)
            function.missing_weights = missing
            function.rebuild = build
        return model

    with explained(f"load the Transformers model '{source}'"):
        config = transformers.AutoConfig.from_pretrained(source, trust_remote_code=False)
    generates = settings.makes_samples and settings.cache_capacity and config.is_encoder_decoder
    return build(config, needs_weights=settings.needs_weights or bool(generates))


def _pools_hidden_states(source: str) -> bool:
    """Such a Sentence Transformers model has no head, though its config may still name one."""
    path = cached_file(
        source,
        "modules.json",
        _raise_exceptions_for_missing_entries=False,
        _raise_exceptions_for_connection_errors=False,
    )
    modules = json.loads(Path(path).read_bytes()) if path else []
    return any(module["type"].endswith(".Pooling") for module in modules)


def _load(source: str, config: Any, *, needs_weights: bool) -> tuple[Any, set[str]]:
    config.use_cache = False
    architecture = (config.architectures or ["AutoModel"])[0]
    if architecture.endswith("ForMaskedLM") and _pools_hidden_states(source):
        architecture = "AutoModel"
    model_class = getattr(transformers, architecture, transformers.AutoModel)
    how = {"dtype": torch.float32, "attn_implementation": "eager"}
    if not needs_weights:
        vars(config).pop("quantization_config", None)
        build = getattr(model_class, "from_config", None) or model_class._from_config
        with parameters_on_meta():
            module = build(config, **how)
        untie_head(module, source)
        compute_unsaved_tables(module)
        return module, set()
    return load_checkpoint(model_class, source, config, **how)
