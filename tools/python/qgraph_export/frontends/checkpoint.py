"""Loads a Transformers checkpoint, and refuses one that is for another graph than the model's."""

import re
from pathlib import Path
from typing import Any

import torch
import transformers
from transformers.utils.peft_utils import find_adapter_config_file

from ..errors import UserError, list_few

_QUANTIZATION_KEYS = ("quantization_config", "compression_config")
# With config.json, these are `QuantizationConfig::kFileNames`, which --quant-bind-weights reads.
_QUANTIZATION_FILES = (
    "quant_model_description.json",
    "quantize_config.json",
    "quant_config.json",
    "quantization_config.json",
)
_CHANGES_GRAPH = re.compile(r"(^|[._])(lora|ia3|smooth|rotation|hadamard)([._]|$)|\.scales$")
# Buffers that hold nothing learned, which older versions of a module saved.
_LEFTOVERS = ("num_batches_tracked", "inv_freq", "position_ids")


def load_checkpoint(model_class: Any, source: str, config: Any, **how: Any) -> tuple[Any, set[str]]:
    """Returns the model, and the names of the weights that Transformers has made up for it."""
    sections = (config, config.get_text_config())
    has_key = any(getattr(each, key, None) for each in sections for key in _QUANTIZATION_KEYS)
    if has_key or any((Path(source) / name).exists() for name in _QUANTIZATION_FILES):
        raise UserError(
            f"'{source}' is already quantized, and only --quant-bind-weights reads such weights: "
            "give --weights-as-arguments, and no --example-output"
        )
    if find_adapter_config_file(source):
        raise UserError(
            f"'{source}' has an adapter (adapter_config.json): merge it into the weights"
        )
    module, report = model_class.from_pretrained(
        source, config=config, output_loading_info=True, **how
    )
    if extra := [name for name in report["unexpected_keys"] if _needs_other_graph(module, name)]:
        raise UserError(
            f"'{source}' needs another graph: {type(module).__name__} has no place for "
            f"{list_few(extra)}; if it needs none, give --weights-as-arguments and bind with "
            "ignore-tensors"
        )
    return module, set(report["missing_keys"])


def untie_head(module: Any, source: str) -> None:
    """Gives a model without values the head of its own that its config.json asks for.

    Some classes, such as T5's, always tie it, until they load a checkpoint that has both.
    """
    stored, _ = transformers.PreTrainedConfig.get_config_dict(source)
    head = module.get_output_embeddings()
    if stored.get("tie_word_embeddings") is False and hasattr(head, "weight"):
        head.weight = torch.nn.Parameter(torch.empty_like(head.weight))


def compute_unsaved_tables(module: Any) -> None:
    """Gives a model without values the frozen tables that checkpoints leave out, as constants.

    Marian's sinusoidal positions are such parameters, which Transformers computes on load.
    """
    for name, parameter in list(module.named_parameters()):
        if name in (module._keys_to_ignore_on_save or ()) and not parameter.requires_grad:
            path, _, last = name.rpartition(".")
            owner = module.get_submodule(path)
            delattr(owner, last)
            owner.register_buffer(last, torch.empty(parameter.shape), persistent=False)
            module._init_weights(owner)


def _needs_other_graph(module: Any, name: str) -> bool:
    """A tensor within one of the model's layers does, unlike the head for another task."""
    if _CHANGES_GRAPH.search(name):
        return True
    *parents, last = name.removeprefix(f"{module.base_model_prefix}.").split(".")
    for layer in (module, module.base_model):
        owner = layer
        for parent in parents:
            if parent not in owner._modules:
                break
            owner = owner._modules[parent]
        if "weight" in getattr(owner, "_parameters", ()) and last not in _LEFTOVERS:
            return True
    return False
