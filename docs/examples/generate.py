"""Greedy generation with a compiled language model. See docs/guide/language-models.md."""

import argparse
import ctypes
import itertools
from collections.abc import Iterator, Mapping, Sequence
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


def allocate(kind: Tensor) -> Any:
    """Returns zeros of a static type. That of a cache depends on `--quantize=kv-cache=`."""
    letter = "f" if kind.code == FLOAT else "i"
    return np.zeros(kind.shape[: kind.ndim], f"{letter}{kind.bits // 8}")


class Library:
    """What `quant-compile --name=lm` wrote to a folder, with its weights loaded."""

    def __init__(self, folder: Path) -> None:
        self.lm = ctypes.CDLL(str(folder.resolve() / "liblm.so"))
        self.lm.lm_last_error.restype = ctypes.c_char_p
        self.model = ctypes.c_void_p()
        self.call("lm_load", bytes(folder / "lm.weights"), None, ctypes.byref(self.model))

    def call(self, name: str, *arguments: Any) -> None:
        if self.lm[name](*arguments):
            raise RuntimeError(self.lm.lm_last_error().decode())

    def each(self, name: str, kind: Any) -> Iterator[Any]:
        """Yields what a function returns for 0, 1, ..., until that is null."""
        function = self.lm[name]
        function.restype = kind
        return itertools.takewhile(bool, map(function, itertools.count()))


class Function:
    """An instance. `prefix` is `lm`, or `lm_NAME` in a library with several functions."""

    def __init__(self, library: Library, prefix: str, threads: int = 0) -> None:
        self.library = library
        self.instance = ctypes.c_void_p()
        create = f"{prefix}_create_instance"
        library.call(create, library.model, threads, ctypes.byref(self.instance))
        names = library.each(f"{prefix}_input_name", ctypes.c_char_p)
        types = library.each(f"{prefix}_input_type", ctypes.POINTER(Tensor))
        self.types = {name.decode(): each.contents for name, each in zip(names, types, strict=True)}
        self.outputs = [e.decode() for e in library.each(f"{prefix}_output_name", ctypes.c_char_p)]

    def run(self, tensors: Mapping[str, Tensor]) -> None:
        if missing := self.types.keys() - tensors.keys():
            raise ValueError(f"nothing is given for '{min(missing)}': are all weights bound?")
        inputs = (Tensor * len(self.types))(*(tensors[name] for name in self.types))
        self.library.call("lm_run", self.instance, inputs, len(inputs), None, 0)

    def result(self, name: str) -> Tensor:
        """Borrows a result, which is valid until the next run."""
        tensor = Tensor()
        index = self.outputs.index(name)
        self.library.call("lm_result", self.instance, index, ctypes.byref(tensor))
        return tensor


class LanguageModel(Function):
    """A decoder with its caches, for one sequence or for a batch."""

    def __init__(self, folder: Path, prefix: str = "lm", threads: int = 0) -> None:
        super().__init__(Library(folder), prefix, threads)
        names = [name for name in self.types if name.startswith("past.")]
        self.caches = [allocate(self.types[name]) for name in names]
        self.tensors = dict(zip(names, map(describe, self.caches), strict=True))
        self.batch, _, self.capacity, _ = self.caches[0].shape
        self.length = 0

    def step(self, ids: Any, mask: Any) -> Any:
        """Writes the last rows that `mask` covers. The logits are valid until the next call."""
        self.run({"input_ids": describe(ids), "attention_mask": describe(mask), **self.tensors})
        self.length = mask.shape[1]
        logits = self.result("logits")
        data = ctypes.cast(logits.data + logits.byte_offset, ctypes.POINTER(ctypes.c_float))
        return np.ctypeslib.as_array(data, tuple(logits.shape[:3]))

    def feed(self, tokens: Sequence[int]) -> Any:
        """Appends tokens to a lone sequence, and returns its logits."""
        mask = np.ones((1, self.length + len(tokens)), np.int64)
        return self.step(np.array([tokens], np.int64), mask)[0]

    def generate(self, tokens: Sequence[int], count: int) -> Iterator[int]:
        """Yields the likeliest token `count` times, or until the caches are full."""
        for _ in range(count):
            tokens = [int(self.feed(tokens)[-1].argmax())]
            yield tokens[0]
            if self.length == self.capacity:
                return

    def generate_batch(self, prompts: Sequence[Sequence[int]], count: int) -> Iterator[list[int]]:
        """The same for new sequences, which are padded on the left and fill the batch."""
        if len(prompts) > self.batch:
            raise ValueError(f"got {len(prompts)} prompts, but the batch holds {self.batch}")
        ids = np.zeros((self.batch, max(map(len, prompts))), np.int64)
        mask = np.zeros_like(ids)
        for row, prompt in zip(range(self.batch), itertools.cycle(prompts)):
            ids[row, -len(prompt) :], mask[row, -len(prompt) :] = prompt, 1
        for _ in range(count):
            ids = self.step(ids, mask)[:, -1:].argmax(2)
            yield ids[: len(prompts), 0].tolist()
            if self.length == self.capacity:
                return
            mask = np.hstack([mask, np.ones_like(ids)])


def encode(tokenizer: Any, prompt: str) -> list[int]:
    """Returns the tokens of a prompt, within the chat template if there is one."""
    if not tokenizer.chat_template:
        return list(tokenizer.encode(prompt))
    chat = [{"role": "user", "content": prompt}]
    return list(tokenizer.apply_chat_template(chat, add_generation_prompt=True)["input_ids"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="from quant-compile --name=lm")
    parser.add_argument("tokenizer", help="a Hugging Face name or folder")
    parser.add_argument("prompts", nargs="+", help="at most as many as the batch holds")
    parser.add_argument("--tokens", type=int, default=64, help="the most to generate")
    options = parser.parse_args()
    tokenizer = AutoTokenizer.from_pretrained(options.tokenizer)
    prompts = [encode(tokenizer, prompt) for prompt in options.prompts]
    end = tokenizer.eos_token_id
    answers: list[list[int]] = [[] for _ in prompts]
    for tokens in LanguageModel(options.folder).generate_batch(prompts, options.tokens):
        for answer, token in zip(answers, tokens, strict=True):
            answer.append(token)
        if all(end in answer for answer in answers):
            break
    for answer in answers:
        print(tokenizer.decode(answer[: answer.index(end)] if end in answer else answer))


if __name__ == "__main__":
    main()
