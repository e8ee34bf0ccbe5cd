"""Times a 4-bit language model beside llama.cpp's Q4_0."""

import math
from pathlib import Path

import numpy as np
from safetensors import safe_open

from qgraph_export.environment import EXPORT, Environment
from qgraph_export.errors import UserError

from ..artifacts import refresh
from ..graphs import LANGUAGE_MODEL, language_model, symmetric_packing
from ..peers.native import LLAMA_PACKAGE, LLAMA_VERSION, install_llama
from ..processes import Command, run
from ..programs import library_flags, link
from .bench import Bench, Engine
from .results import OURS, Target, Work

_TARGET = Target(ratio=1)
_SCHEME, _GROUP_SIZE = "W4A8_DYNAMIC", 32
_BYTES_OF_A_WEIGHT = 0.5 + 2 / _GROUP_SIZE
_SMALLEST_CAPACITY = 512
# Mixed is llama-quantize's default, which keeps the head in more bits. Pure has our bits.
_PEER_SETTINGS = (("mixed", "flash"), ("pure", "flash"), ("pure", "plain"))
_LEAST_CORRELATION = 0.7
_CONVERTER = Environment("gguf", Path(__file__).resolve().with_name("requirements.txt"), EXPORT)


def measure(bench: Bench) -> None:
    """Adds rows for a prompt of each length, and for its last token alone."""
    section = bench.findings.add_section("decoder", f"{LANGUAGE_MODEL} in 4 bits", _TARGET)
    graph = language_model(bench.cache, max(_SMALLEST_CAPACITY, *bench.options.tokens))
    settings = symmetric_packing(_SCHEME, _GROUP_SIZE)
    ours = link("decode", graph.cached_library(bench.compiler, f"{_SCHEME}-symmetric", settings))
    peer, models = _prepare_peer(bench, graph.checkpoint)
    bench.findings.versions["llama.cpp"] = f"of {LLAMA_PACKAGE} {LLAMA_VERSION}"

    def engines(mode: str, *counts: int) -> list[Engine]:
        words = [mode, *map(str, counts)]
        result = [Engine(OURS, _SCHEME, [*ours, *words])]
        for mix, attention in _PEER_SETTINGS:
            command: Command = [peer, models / f"{mix}.gguf", *words, attention]
            result.append(Engine("llama.cpp", f"{mix} Q4_0, {attention} attention", command))
        return result

    _check_logits(engines("logits", 1, 1, min(bench.options.tokens)))
    head, layers = _count_weights(graph.checkpoint)
    for length in bench.options.tokens:
        cases = (
            (f"Prompt of {length}", length, Work(multiply_adds=length * layers + head)),
            (f"Token {length}", 1, Work(streamed_bytes=(layers + head) * _BYTES_OF_A_WEIGHT)),
        )
        for case, tokens, work in cases:
            for threads in bench.options.threads:
                timed = engines("time", threads, tokens, length)
                section.results.append(bench.compare(case, threads, timed, work, tokens=tokens))


def _prepare_peer(bench: Bench, checkpoint: Path) -> tuple[Path, Path]:
    """Returns the program, and the folder of its models."""
    prefix, folder = install_llama(), bench.cache / "smollm2-gguf"
    source = prefix / "source"
    includes = (f"-I{source / 'include'}", f"-I{source / 'ggml' / 'include'}")
    libraries = library_flags(prefix / "bin", "llama", "ggml-cpu", "ggml-base")
    program = bench.build("llama.c", [*includes, *libraries])

    def convert() -> None:
        _CONVERTER.install()
        floats = folder / "f32.gguf"
        converter = [_CONVERTER.python, source / "convert_hf_to_gguf.py"]
        run([*converter, checkpoint, "--outtype=f32", f"--outfile={floats}"])
        for mix in dict(_PEER_SETTINGS):
            run([program, floats, "quantize", folder / f"{mix}.gguf", mix])
        floats.unlink()

    refresh(folder, (LLAMA_VERSION, checkpoint.name), (), convert)
    return program, folder


def _check_logits(engines: list[Engine]) -> None:
    """Two roundings to 4 bits agree only roughly, but a wrong model does not agree at all."""
    ours, *peers = (np.array(run(each.command).split(), float) for each in engines)
    for engine, logits in zip(engines[1:], peers, strict=True):
        if not (correlation := np.corrcoef(ours, logits)[0, 1]) >= _LEAST_CORRELATION:
            raise UserError(f"llama.cpp, {engine.setting}: logits correlate by {correlation:.2f}")


def _count_weights(checkpoint: Path) -> tuple[int, int]:
    """Returns the size of the head, which is tied to the embedding, and that of the layers."""
    with safe_open(checkpoint / "model.safetensors", "numpy") as file:
        names = file.keys()
        sizes = {name: math.prod(file.get_slice(name).get_shape()) for name in names}
    return sizes.pop("model.embed_tokens.weight"), sum(sizes.values())
