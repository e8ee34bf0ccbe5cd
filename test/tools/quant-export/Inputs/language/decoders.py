"""Writes tiny causal language models with random weights to the working folder."""

import json
from pathlib import Path
from typing import Any

import torch
import transformers
from tokenizers import Tokenizer
from tokenizers.models import WordLevel
from tokenizers.pre_tokenizers import WhitespaceSplit

SIZES = {
    "vocab_size": 96,
    "hidden_size": 32,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "max_position_embeddings": 64,
    "initializer_range": 0.2,
    "bos_token_id": 0,
    "eos_token_id": 0,
}
GROUPED = {**SIZES, "intermediate_size": 64, "num_key_value_heads": 2}
WINDOWED = {"head_dim": 16, "sliding_window": 4, "attn_logit_softcapping": 0.5}
CONFIGS: dict[str, tuple[str, dict[str, Any]]] = {
    "llama": ("llama", {**GROUPED, "tie_word_embeddings": True}),
    "gpt2": ("gpt2", {**SIZES, "num_hidden_layers": 1}),
    "mixtral": ("mixtral", {**GROUPED, "num_local_experts": 8, "num_experts_per_tok": 2}),
    "gemma2": (
        "gemma2",
        {**GROUPED, **WINDOWED, "num_hidden_layers": 1},
    ),
    "bloom": ("bloom", SIZES),
    "sinks": (
        "gpt_oss",
        {**GROUPED, "num_local_experts": 4, "rope_parameters": {"rope_type": "default"}},
    ),
}


def save(name: str) -> None:
    """Writes a model to the folder of that name."""
    kind, settings = CONFIGS[name]
    torch.manual_seed(0)
    config = transformers.AutoConfig.for_model(kind, **settings)
    transformers.AutoModelForCausalLM.from_config(config).save_pretrained(name)


def save_all() -> None:
    """Also gives Llama a tokenizer of numbers, and a quantized twin without weights."""
    for name in CONFIGS:
        save(name)
    words = Tokenizer(WordLevel({str(token): token for token in range(96)}, unk_token="0"))
    words.pre_tokenizer = WhitespaceSplit()
    tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_object=words, eos_token="0")
    tokenizer.save_pretrained("llama")

    config = json.loads(Path("llama/config.json").read_text())
    config["quantization_config"] = {"quant_method": "gptq", "bits": 4, "group_size": 32}
    Path("gptq").mkdir()
    Path("gptq/config.json").write_text(json.dumps(config))
