"""Times matrix-vector products that stream from memory, beside ggml and ONNX Runtime."""

import math
import shutil
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

from .. import machine
from ..artifacts import refresh
from ..chains import Chain, ChainFiles
from ..compiler import Compiler, bind_flag
from ..graphs import symmetric_packing
from ..peers.ggml import Ggml
from ..peers.native import install_llama
from ..peers.ort import nbits
from ..processes import peer_command
from .bench import Bench, Engine
from .results import OURS, Target, Work

_TARGET = Target(ratio=1, share=0.85)
_WIDTH, _GROUP_SIZE = 4096, 32
_CACHES_OF_CODES = 3
_FEWEST_MATRICES = 16
# Of one matrix, by its bits. An engine that computes something else adds far more noise.
_LEAST_SQNR = {4: 17, 8: 33}


@dataclass(frozen=True)
class _Scheme:
    """One of QGraph's schemes, whose name says which forms of the peers are like it."""

    name: str

    @property
    def bits(self) -> int:
        return int(self.name[1])

    @property
    def peers_round_activations(self) -> bool:
        """No peer has a kernel for 8-bit weights and float activations."""
        return self.name.endswith("A8_DYNAMIC") or self.bits == 8

    @property
    def matrix_bytes(self) -> float:
        """The codes, and an f16 scale for each group or an f32 one for each row."""
        scales = 2 * _WIDTH**2 / _GROUP_SIZE if self.bits == 4 else 4 * _WIDTH
        return _WIDTH**2 * self.bits / 8 + scales


def measure(bench: Bench) -> None:
    """Adds a row for each scheme and number of threads."""
    cache = machine.last_level_cache_bytes()
    count = max(_FEWEST_MATRICES, math.ceil(_CACHES_OF_CODES * cache / (_WIDTH**2 / 2)))
    chain = Chain(_WIDTH, count)
    section = bench.findings.add_section("gemv", f"GEMV out of cache, 1x{_WIDTH}x{_WIDTH}", _TARGET)
    section.notes.append(f"{count} matrices; the last-level cache has {cache / 2**20:.0f} MiB.")
    libraries = bench.options.ggml or install_llama() / "bin"
    ggml = Ggml(libraries)
    bench.findings.versions["ggml"] = ggml.version().decode()
    bench.findings.add_versions("onnxruntime")
    for scheme in map(_Scheme, bench.options.scheme):
        folder = bench.cache / f"gemv-{scheme.name}"
        _prepare(scheme, chain, bench.compiler, folder)
        engines = [
            Engine(OURS, scheme.name, bench.compiler.engine(folder / "ours.mlirbc")),
            *_ggml_engines(scheme, ggml, chain),
            *(
                Engine("ONNX Runtime", model.stem, [*peer_command("ort.run"), model])
                for model in sorted(folder.glob("*.onnx"))
            ),
        ]
        row = ChainFiles(folder).input
        expected = chain.expected()
        for engine in engines:
            engine.check(row, expected, _LEAST_SQNR[scheme.bits] - 10 * math.log10(count))
        for threads in bench.options.threads:
            timed = [each.timed(row, threads) for each in engines]
            work = Work(streamed_bytes=scheme.matrix_bytes)
            section.results.append(bench.compare(scheme.name, threads, timed, work, repeats=count))


def _prepare(scheme: _Scheme, chain: Chain, compiler: Compiler, folder: Path) -> None:
    """Our model is in the saved form, so it outlives the tools that wrote it."""

    def fill() -> None:
        files = chain.write(folder / "float")
        settings = f"scheme={scheme.name}"
        if scheme.bits == 4:
            settings = symmetric_packing(scheme.name, _GROUP_SIZE)
        flags = (bind_flag(files.checkpoint), f"--quantize={settings}")
        compiler.write(files.graph, folder / "ours.mlirbc", *flags)
        files.input.rename(ChainFiles(folder).input)
        shutil.rmtree(files.folder)
        _write_onnx_models(scheme, chain, folder)

    refresh(folder, (chain.width, chain.layers, _GROUP_SIZE, version("onnxruntime")), (), fill)


def _write_onnx_models(scheme: _Scheme, chain: Chain, folder: Path) -> None:
    # The least precision of the activations: 1 is f32, and 4 is int8.
    level = 4 if scheme.peers_round_activations else 1
    settings = {"bits": scheme.bits, "block_size": _GROUP_SIZE, "accuracy_level": level}
    model = nbits.quantize_chain(chain.weights(), rows=1, is_symmetric=True, **settings)
    (folder / "MatMulNBits.onnx").write_bytes(model.SerializeToString())
    if scheme.bits == 8:
        model = nbits.quantize_chain_dynamically(chain.weights())
        (folder / "DynamicQuantizeMatMul.onnx").write_bytes(model.SerializeToString())


def _ggml_engines(scheme: _Scheme, ggml: Ggml, chain: Chain) -> list[Engine]:
    """ggml always rounds the activations."""
    if not scheme.peers_round_activations:
        return []
    kind = f"Q{scheme.bits}_0"
    command = [*peer_command("ggml"), ggml.path.parent, kind, str(_WIDTH), str(chain.layers)]
    engines = [Engine("ggml", kind, command)]
    if ggml.can_repack(kind, _WIDTH):
        engines.append(Engine("ggml", f"{kind}, repacked", [*command, "--repack"]))
    return engines
