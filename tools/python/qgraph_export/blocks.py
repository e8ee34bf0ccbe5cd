"""Cuts a large model down to one block, so that its export can be checked."""

import copy
import re
from typing import Any

import torch

_LAYER_COUNT = re.compile(r"(num|n)_(hidden_|decoder_|encoder_)?layers?|(en|de)coder_layers")
# These sizes change no op, and hold most of a block's weights.
_LARGEST = {
    "vocab_size": 1024,
    "intermediate_size": 512,
    "moe_intermediate_size": 64,
    "ffn_dim": 512,
    "d_ff": 512,
}


def shrink_config(config: Any) -> Any:
    """Returns a Transformers configuration with just enough layers to have each kind."""
    config = copy.deepcopy(config)
    for section in (config, *(getattr(config, name, None) for name in config.sub_configs)):
        if section is not None:
            _shrink_section(vars(section))
    return config


def _shrink_section(fields: dict[str, Any]) -> None:
    counts = {k: n for k, n in fields.items() if _LAYER_COUNT.fullmatch(k) and isinstance(n, int)}
    by_layer = {
        k: v for k, v in fields.items() if isinstance(v, list) and len(v) in counts.values()
    }
    firsts = [kinds.index(kind) for kinds in by_layer.values() for kind in kinds]
    kept = 1 + max([fields.get("first_k_dense_replace") or 0, *firsts])
    fields.update({key: min(count, kept) for key, count in counts.items()})
    fields.update({key: kinds[:kept] for key, kinds in by_layer.items()})
    for key, largest in _LARGEST.items():
        if isinstance(fields.get(key), int):
            fields[key] = min(fields[key], largest)
    for key, token in fields.items():
        if key.endswith("token_id") and isinstance(token, int):
            fields[key] = min(token, _LARGEST["vocab_size"] - 1)


def drop_repeated_blocks(module: Any) -> Any:
    """Returns a copy, with the same weights, whose lists have no block that repeats the last."""
    weights = module.state_dict(keep_vars=True).values()
    module = copy.deepcopy(module, {id(each): each for each in weights})
    for blocks in list(module.modules()):
        if isinstance(blocks, torch.nn.ModuleList | torch.nn.Sequential):
            for index in range(len(blocks) - 1, 0, -1):
                if repr(blocks[index]) == repr(blocks[index - 1]):
                    del blocks[index]
    return module
