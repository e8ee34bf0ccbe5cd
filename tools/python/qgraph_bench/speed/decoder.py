"""Times 4-bit language models beside llama.cpp's Q4_0."""

import math
from pathlib import Path

import numpy as np
from safetensors import safe_open

from qgraph_export.environment import EXPORT, Environment
from qgraph_export.errors import UserError
from qgraph_export.model import Array
from qgraph_export.text import load_tokenizer

from ..artifacts import refresh
from ..corpora import token_windows, write_windows
from ..graphs import language_model, symmetric_packing
from ..peers.native import LLAMA_PACKAGE, LLAMA_VERSION, install_llama
from ..processes import Command, run
from ..programs import library_flags, link
from ..workloads import DECODERS, TEXT
from .bench import Bench, Engine
from .results import OURS, Section, Target, Work

_TARGET = Target(ratio=2)
# Up to this length, a prompt and the token after it have targets of their own.
_SHORT, _SHORT_PROMPT_RATIO, _SHORT_TOKEN_RATIO = 128, 2.3, 1.8
_SCHEME, _GROUP_SIZE = "W4A8_DYNAMIC", 32
_SETTINGS = f"{symmetric_packing(_SCHEME, _GROUP_SIZE)} kv-cache=int8"
_BYTES_OF_A_WEIGHT = 0.5 + 2 / _GROUP_SIZE
_BATCH = 8
_WINDOW, _WINDOWS = 512, 4
_PEER_SETTINGS = {
    "plain": "f16 cache, plain attention",
    "flash": "f16 cache, flash attention",
    "q8_0": "q8_0 cache, flash attention",
}
_LEAST_CORRELATION = 0.7
_CONVERTER = Environment("gguf", Path(__file__).resolve().with_name("requirements.txt"), EXPORT)


def measure(bench: Bench) -> None:
    """Adds a table for each model."""
    bench.findings.versions["llama.cpp"] = f"of {LLAMA_PACKAGE} {LLAMA_VERSION}"
    for name in map(DECODERS.__getitem__, bench.options.decoder):
        section = bench.findings.add_section("decoder", f"{name} in 4 bits", _TARGET)
        section.notes.append(
            f"Up to {_SHORT} tokens, the target is {_SHORT_PROMPT_RATIO} for a prompt, "
            f"and {_SHORT_TOKEN_RATIO} for the token after it."
        )
        contest = _Contest(bench, name)
        contest.check_logits()
        contest.compare_perplexities(section)
        contest.add_rows(section)


class _Contest:
    """One model, as our library and as llama.cpp's file."""

    def __init__(self, bench: Bench, name: str) -> None:
        self._bench, self._name = bench, name
        self._graph = language_model(bench.cache, max(_WINDOW, *bench.options.tokens), name)
        self._folder = self._graph.path.parent
        self._peer = _prepare_peer(bench, self._graph.checkpoint, Path(name).name)
        settings = _SETTINGS
        if bench.options.data:
            samples = write_windows(self._windows(TEXT.calibration), self._folder / "samples")
            settings += f' calibration="{samples}" repair=false'
        self._ours = {
            1: link("decode", self._graph.cached_library(bench.compiler, "timed", settings))
        }

    def check_logits(self) -> None:
        """Two roundings to 4 bits agree only roughly, but a wrong model does not agree at all."""
        engines = self._engines("logits", 1, 1, min(self._bench.options.tokens))
        ours, *peers = (np.array(run(each.command).split(), float) for each in engines)
        for engine, logits in zip(engines[1:], peers, strict=True):
            if not (correlation := np.corrcoef(ours, logits)[0, 1]) >= _LEAST_CORRELATION:
                raise UserError(
                    f"llama.cpp, {engine.setting}: logits correlate by {correlation:.2f}"
                )

    def compare_perplexities(self, section: Section) -> None:
        """Scores the very files that are timed, and fails if ours is the worse."""
        if not self._bench.options.data:
            section.notes.append("SKIPPED: calibration and the perplexities, which need the data.")
            return
        tokens = self._folder / "tokens.bin"
        self._windows(TEXT.evaluation).astype(np.int32).tofile(tokens)
        engines = self._engines(f"score={tokens}", max(self._bench.options.threads), 1, _WINDOW)
        ours, peer = (float(run(each.command)) for each in engines[:2])
        section.notes.append(f"Perplexity: {ours:.2f}, against {peer:.2f} for llama.cpp.")
        if not ours <= peer:
            raise UserError(f"{self._name}: our perplexity is {ours:.2f}, llama.cpp's {peer:.2f}")

    def add_rows(self, section: Section) -> None:
        """Times a prompt of each length, its last token alone, and that token of a batch."""
        head, layers = _count_weights(self._graph.checkpoint)

        def add(
            case: str, work: Work, tokens: int, length: int, batch: int, ratio: float | None
        ) -> None:
            for threads in self._bench.options.threads:
                engines = self._engines("time", threads, tokens, length, batch)
                result = self._bench.compare(case, threads, engines, work, tokens=batch * tokens)
                result.least_ratio = ratio if length <= _SHORT else None
                section.results.append(result)

        streaming = Work(streamed_bytes=(layers + head) * _BYTES_OF_A_WEIGHT)
        for length in self._bench.options.tokens:
            prompt = Work(multiply_adds=length * layers + head)
            add(f"Prompt of {length}", prompt, length, length, 1, _SHORT_PROMPT_RATIO)
            add(f"Token {length}", streaming, 1, length, 1, _SHORT_TOKEN_RATIO)
        # Speed does not depend on the rounding, so this one is not calibrated.
        graph = language_model(self._bench.cache, _WINDOW, self._name, batch=_BATCH)
        library = graph.cached_library(self._bench.compiler, "timed", _SETTINGS)
        self._ours[_BATCH] = link("decode", library)
        step = Work(multiply_adds=_BATCH * (layers + head))
        add(f"Token {_SHORT} of {_BATCH} sequences", step, 1, _SHORT, _BATCH, None)

    def _engines(
        self, mode: str, threads: int, tokens: int, length: int, batch: int = 1
    ) -> list[Engine]:
        words = [mode, *map(str, (threads, tokens, length))]
        peers = (
            Engine("llama.cpp", setting, [*self._peer, *words, str(batch), attention])
            for attention, setting in _PEER_SETTINGS.items()
        )
        return [Engine(OURS, f"{_SCHEME}, int8 cache", [*self._ours[batch], *words]), *peers]

    def _windows(self, text: str) -> Array:
        tokenizer = load_tokenizer(str(self._graph.checkpoint))
        return token_windows(self._bench.options.data / text, tokenizer, _WINDOW, _WINDOWS)


def _prepare_peer(bench: Bench, checkpoint: Path, name: str) -> Command:
    """Returns the program and its model."""
    prefix, folder = install_llama(), bench.cache / f"{name}-gguf"
    source, model = prefix / "source", folder / "q4_0.gguf"
    includes = (f"-I{source / 'include'}", f"-I{source / 'ggml' / 'include'}")
    libraries = library_flags(prefix / "bin", "llama", "ggml-cpu", "ggml-base")
    program = bench.build("llama.c", [*includes, *libraries])

    def convert() -> None:
        _CONVERTER.install()
        floats = folder / "f32.gguf"
        converter = [_CONVERTER.python, source / "convert_hf_to_gguf.py"]
        run([*converter, checkpoint, "--outtype=f32", f"--outfile={floats}"])
        run([program, floats, "quantize", model])
        floats.unlink()

    refresh(folder, (LLAMA_VERSION, checkpoint.name), (), convert)
    return [program, model]


def _count_weights(checkpoint: Path) -> tuple[int, int]:
    """Returns the size of the head, which is tied to the embedding, and that of the layers."""
    with safe_open(checkpoint / "model.safetensors", "numpy") as file:
        names = file.keys()
        sizes = {name: math.prod(file.get_slice(name).get_shape()) for name in names}
    return sizes.pop("model.embed_tokens.weight"), sum(sizes.values())
