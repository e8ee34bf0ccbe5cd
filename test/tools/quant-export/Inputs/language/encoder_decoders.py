"""Writes tiny encoder-decoder models with random weights to the working folder."""

from typing import Any

import torch
import transformers
from tokenizers import Tokenizer
from tokenizers.models import WordLevel
from tokenizers.pre_tokenizers import WhitespaceSplit

TOKENS = {"vocab_size": 96, "pad_token_id": 0, "eos_token_id": 1, "decoder_start_token_id": 0}
LAYERS = {"layers": 1, "attention_heads": 2, "ffn_dim": 32}
BART = {
    **TOKENS,
    **{f"{half}_{key}": n for half in ("encoder", "decoder") for key, n in LAYERS.items()},
    "d_model": 16,
    "max_position_embeddings": 32,
    "init_std": 0.3,
}
# Within 16 tokens, distances reach the shared buckets and pass the last.
T5 = {
    **TOKENS,
    **{"d_model": 16, "d_kv": 4, "d_ff": 32, "num_heads": 3},
    **{"num_layers": 1, "num_decoder_layers": 2},
    **{"relative_attention_num_buckets": 8, "relative_attention_max_distance": 11},
    "initializer_factor": 3.0,
}


def trocr() -> Any:
    """Its decoder has an attention of its own, and another width than its encoder."""
    sizes = {"num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 32}
    encoder = transformers.ViTConfig(hidden_size=24, image_size=16, patch_size=8, **sizes)
    decoder = transformers.TrOCRConfig(**BART)
    config = transformers.VisionEncoderDecoderConfig.from_encoder_decoder_configs(encoder, decoder)
    return transformers.VisionEncoderDecoderModel(config)


def marian() -> Any:
    """Its checkpoint lacks its positions. It starts from `bos_token_id`, and bans a token."""
    model = transformers.MarianMTModel(transformers.MarianConfig(**BART))
    model.final_logits_bias[0, 7] = 100
    model.generation_config = transformers.GenerationConfig(
        bos_token_id=0, eos_token_id=1, bad_words_ids=[[7]]
    )
    return model


def save_all() -> None:
    """Also gives T5 a tokenizer of numbers."""
    torch.manual_seed(0)
    t5 = transformers.T5Config(**T5)
    transformers.T5ForConditionalGeneration(t5).save_pretrained("t5")
    transformers.T5Model(t5).save_pretrained("headless")
    trocr().save_pretrained("trocr")
    marian().save_pretrained("marian")
    words = Tokenizer(WordLevel({str(token): token for token in range(96)}, unk_token="0"))
    words.pre_tokenizer = WhitespaceSplit()
    transformers.PreTrainedTokenizerFast(tokenizer_object=words, pad_token="0").save_pretrained(
        "t5"
    )
