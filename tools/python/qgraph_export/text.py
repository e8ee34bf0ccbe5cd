"""Turns a text file into samples, a line each."""

import codecs
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from .errors import UserError, explained
from .model import Tensors
from .shapes import Input

_TOKENIZER_OUTPUTS = ("input_ids", "attention_mask", "token_type_ids")


def load_tokenizer(source: str) -> Any:
    """Loads a Hugging Face tokenizer by name or folder."""
    import transformers

    with explained(f"load the tokenizer of '{source}'"):
        tokenizer = transformers.AutoTokenizer.from_pretrained(source, trust_remote_code=False)
    # Where the files are missing, Transformers makes up a tokenizer without any words.
    if len(tokenizer) <= len(tokenizer.all_special_tokens):
        raise UserError(f"'{source}' has no tokenizer files: name a tokenizer with --tokenizer")
    if tokenizer.pad_token is None:
        tokenizer.pad_token = tokenizer.eos_token
    return tokenizer


def read_lines(path: Path) -> list[str]:
    """Returns the lines that are not blank, from UTF-8, or from UTF-16 with a byte order mark."""
    with explained(f"read '{path}'"):
        data = path.read_bytes()
    is_utf16 = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    try:
        text = data.decode("utf-16" if is_utf16 else "utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object[: error.start].count(b"\n") + 1
        raise UserError(f"{path}:{line}: not UTF-8 text") from error
    lines = [line.strip() for line in text.replace("\r", "\n").split("\n") if line.strip()]
    if not lines:
        raise UserError(f"'{path}' has no text")
    return lines


def text_samples(
    lines: Sequence[str],
    tokenizer: Any,
    inputs: Sequence[Input],
    *,
    ragged: bool = False,
    pad_left: bool = False,
) -> list[Tensors]:
    """Tokenizes each line to the inputs' length. With `ragged`, a dynamic length is not padded."""
    for each in inputs:
        if each.name not in _TOKENIZER_OUTPUTS or len(each.sizes) != 2:
            made = ", ".join(_TOKENIZER_OUTPUTS)
            raise UserError(f"text gives {made}, each of rank 2, but the model takes {each}")
    length = inputs[0].sizes[1]
    with explained("tokenize the text"):
        whole = tokenizer(list(lines), verbose=False)["input_ids"]
        encoded = tokenizer(
            list(lines),
            max_length=length,
            truncation=True,
            padding=False if ragged and 1 in inputs[0].dynamic else "max_length",
            padding_side="left" if pad_left else None,
            return_attention_mask=True,
            return_token_type_ids=True,
        )
    if cut := sum(len(ids) > length for ids in whole):
        print(f"note: {cut} of {len(lines)} lines were cut to {length} tokens", file=sys.stderr)
    return [
        {each.name: np.array([encoded[each.name][index]], each.dtype) for each in inputs}
        for index in range(len(lines))
    ]
