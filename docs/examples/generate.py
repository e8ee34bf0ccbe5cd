"""Greedy generation with a compiled language model. See docs/language-models.md."""

import argparse
import ctypes
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from transformers import AutoTokenizer

CPU, INT, FLOAT = 1, 0, 2  # DLPack's codes


class Tensor(ctypes.Structure):
    """`qrt_dltensor`."""

    _fields_ = (
        ("data", ctypes.c_void_p),
        ("device", ctypes.c_int32 * 2),
        ("ndim", ctypes.c_int32),
        ("code", ctypes.c_uint8),
        ("bits", ctypes.c_uint8),
        ("lanes", ctypes.c_uint16),
        ("shape", ctypes.POINTER(ctypes.c_int64)),
        ("strides", ctypes.c_void_p),
        ("byte_offset", ctypes.c_uint64),
    )


def describe(array: Any) -> Tensor:
    """Points to a contiguous array, which must outlive the result."""
    code = FLOAT if array.dtype.kind == "f" else INT
    shape = (ctypes.c_int64 * array.ndim)(*array.shape)
    return Tensor(array.ctypes.data, (CPU, 0), array.ndim, code, 8 * array.itemsize, 1, shape)


class LanguageModel:
    """One sequence, in what `quant-compile --name=lm` wrote to a folder."""

    def __init__(self, folder: Path) -> None:
        self.lm = lm = ctypes.CDLL(str(folder.resolve() / "liblm.so"))
        lm.lm_last_error.restype = ctypes.c_char_p
        lm.lm_input_type.restype = ctypes.POINTER(Tensor)
        model, self.instance = ctypes.c_void_p(), ctypes.c_void_p()
        self.check(lm.lm_load(bytes(folder / "lm.weights"), None, ctypes.byref(model)))
        self.check(lm.lm_create_instance(model, 0, ctypes.byref(self.instance)))
        # The caches are the inputs after the tokens and their mask.
        self.caches: list[Any] = []
        while cache := lm.lm_input_type(2 + len(self.caches)):
            if cache.contents.ndim != 4:
                raise ValueError("an input is no cache: are all weights bound?")
            self.caches.append(np.zeros(cache.contents.shape[:4], np.float32))
        self.inputs = (Tensor * (2 + len(self.caches)))()
        self.inputs[2:] = [describe(cache) for cache in self.caches]
        self.capacity = self.caches[0].shape[2]
        self.length = 0

    def check(self, status: int) -> None:
        if status:
            raise RuntimeError(self.lm.lm_last_error().decode())

    def feed(self, tokens: Sequence[int]) -> Any:
        """Appends tokens to the caches, in place. The logits are valid until the next call."""
        ids = np.array([tokens], np.int64)
        mask = np.ones((1, self.length + len(tokens)), np.int64)
        self.inputs[:2] = describe(ids), describe(mask)
        self.check(self.lm.lm_run(self.instance, self.inputs, len(self.inputs), None, 0))
        self.length += len(tokens)
        logits = Tensor()
        self.check(self.lm.lm_result(self.instance, 0, ctypes.byref(logits)))
        data = ctypes.cast(logits.data + logits.byte_offset, ctypes.POINTER(ctypes.c_float))
        return np.ctypeslib.as_array(data, tuple(logits.shape[1:3]))

    def generate(self, tokens: Sequence[int], count: int) -> Iterator[int]:
        """Yields the likeliest token `count` times, or until the caches are full."""
        for _ in range(count):
            tokens = [int(self.feed(tokens)[-1].argmax())]
            yield tokens[0]
            if self.length == self.capacity:
                return


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="from quant-compile --name=lm")
    parser.add_argument("tokenizer", help="a Hugging Face name or folder")
    parser.add_argument("prompt")
    parser.add_argument("--tokens", type=int, default=64, help="the most to generate")
    options = parser.parse_args()
    tokenizer = AutoTokenizer.from_pretrained(options.tokenizer)
    if tokenizer.chat_template:
        chat = [{"role": "user", "content": options.prompt}]
        prompt = tokenizer.apply_chat_template(chat, add_generation_prompt=True)["input_ids"]
    else:
        prompt = tokenizer.encode(options.prompt)
    answer = []
    for token in LanguageModel(options.folder).generate(prompt, options.tokens):
        if token == tokenizer.eos_token_id:
            break
        answer.append(token)
    print(tokenizer.decode(answer))


if __name__ == "__main__":
    main()
