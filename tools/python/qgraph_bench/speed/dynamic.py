"""Times single `W8A8_DYNAMIC` layers of random shapes, beside ONNX Runtime."""

import shutil

import numpy as np

from ..chains import Chain
from ..compiler import bind_flag
from ..peers.ort import nbits
from ..processes import peer_command
from .bench import Bench, Engine
from .results import OURS, Target, Work

_TARGET = Target(ratio=1)
_SCHEME = "W8A8_DYNAMIC"
_COUNT = 20
# M, K and N are each drawn from these bounds, evenly in their logarithm.
_LEAST, _MOST = (1, 64, 64), (1024, 4096, 4096)
# Without VNNI, the peer's sums saturate.
_LEAST_SQNR = 10


def measure(bench: Bench) -> None:
    """Adds a row for each shape and number of threads."""
    section = bench.findings.add_section("dynamic", f"`{_SCHEME}` layers, MxKxN", _TARGET)
    bench.findings.add_versions("onnxruntime")
    folder = bench.cache / "dynamic"
    for m, k, n in bench.options.shape or _draw_shapes(bench.options.seed):
        shutil.rmtree(folder, ignore_errors=True)
        folder.parent.mkdir(exist_ok=True)
        layer = Chain(k, 1, rows=m, outputs=n)
        files = layer.write(folder)
        flags = (bind_flag(files.checkpoint), f"--quantize=scheme={_SCHEME}")
        ours = bench.compiler.write(files.graph, folder / "ours.mlirbc", *flags)
        peer = folder / "peer.onnx"
        peer.write_bytes(nbits.quantize_chain_dynamically(layer.weights()).SerializeToString())
        engines = [
            Engine(OURS, _SCHEME, bench.compiler.engine(ours)),
            Engine("ONNX Runtime", "dynamic, per channel", [*peer_command("ort.run"), peer]),
        ]
        for engine in engines:
            engine.check(files.input, layer.expected(), _LEAST_SQNR)
        for threads in bench.options.threads:
            timed = [each.timed(files.input, threads) for each in engines]
            section.results.append(bench.compare(f"{m}x{k}x{n}", threads, timed, Work(m * k * n)))


def _draw_shapes(seed: int) -> list[list[int]]:
    logarithms = np.random.default_rng(seed).uniform(np.log(_LEAST), np.log(_MOST), (_COUNT, 3))
    return sorted(np.exp(logarithms).round().astype(int).tolist())
