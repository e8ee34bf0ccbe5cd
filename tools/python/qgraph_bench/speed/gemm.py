"""Times int8 matrix products with requantization, through the runtime's C ABI, beside oneDNN."""

from pathlib import Path

import numpy as np

from qgraph_export.errors import UserError

from ..peers.native import ONEDNN_VERSION, install_onednn
from ..processes import run
from ..programs import library_flags, runtime_flags
from .bench import Bench, Engine
from .results import OURS, Target, Work

_TARGET = Target(mean=1.05, ratio=0.9)
_FORMS = ("matmul", "convolution")
_SHAPES = (
    (1, 4096, 4096),
    (16, 4096, 4096),
    (128, 384, 1536),
    (128, 768, 3072),
    (512, 4096, 4096),
    (3136, 576, 64),
)


def measure(bench: Bench) -> None:
    """Adds a row for each shape and number of threads."""
    section = bench.findings.add_section("gemm", "int8 GEMM with requantization, MxKxN", _TARGET)
    prefix = install_onednn()
    if prefix is None:
        section.notes.append("Skipped: installing oneDNN needs micromamba, mamba or conda.")
        return
    bench.findings.versions["oneDNN"] = ONEDNN_VERSION
    ours = bench.build("gemm_qrt.c", runtime_flags(bench.options.build))
    flags = [f"-I{prefix / 'include'}", *library_flags(prefix / "lib", "dnnl")]
    peer = bench.build("gemm_onednn.cpp", flags)
    for m, k, n in bench.options.shape or _SHAPES:
        case = f"{m}x{k}x{n}"
        for threads in bench.options.threads:
            problem = list(map(str, (threads, m, k, n)))
            _check_codes(case, _engines(ours, peer, ["result", *problem]))
            engines = _engines(ours, peer, ["time", *problem])
            section.results.append(bench.compare(case, threads, engines, Work(m * k * n)))


def _engines(ours: Path, peer: Path, arguments: list[str]) -> list[Engine]:
    peers = (Engine("oneDNN", form, [peer, *arguments, form]) for form in _FORMS)
    return [Engine(OURS, "", [ours, *arguments]), *peers]


def _check_codes(case: str, engines: list[Engine]) -> None:
    ours, *peers = (np.frombuffer(bytes.fromhex(run(e.command)), np.uint8) for e in engines)
    for form, codes in zip(_FORMS, peers, strict=True):
        if (difference := np.abs(codes.astype(int) - ours).max()) > 1:
            raise UserError(f"{case}: oneDNN's {form} differs from QGraph by {difference} codes")
