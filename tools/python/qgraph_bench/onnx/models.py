"""Published ONNX files, as they are: do they agree with ONNX Runtime, and how fast are they?"""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from huggingface_hub import hf_hub_download

from qgraph_export.commands import main as export
from qgraph_export.errors import UserError, summarize
from qgraph_export.frontends.onnx_file import load_onnx
from qgraph_export.model import Tensors
from qgraph_export.samples import write_tensors
from qgraph_export.shapes import InputOptions

from ..context import Context
from ..engines import confined, evaluate, timed
from ..metrics import sqnr
from ..processes import peer_command
from ..report import Outcome
from ..timing import least_milliseconds

# The most time that a quantized file may take, as a multiple of ONNX Runtime's.
_SLOWEST = 1.1


def _tokens() -> Tensors:
    ids = np.random.default_rng(0).integers(1000, 20000, (1, 128))
    return {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0}


def _phonemes() -> Tensors:
    """The first and the last scale are those of the noise."""
    ids = np.random.default_rng(0).integers(1, 100, (1, 60))
    return {"input": ids, "input_lengths": np.array([60]), "scales": np.float32([0, 1, 0])}


@dataclass(frozen=True)
class _File:
    repository: str
    path: str
    sample: Callable[[], Tensors]
    # In dB. Once one code is rounded the other way, two quantized runs part like any two others.
    least_sqnr: float
    is_quantized: bool = False


def _minilm(suffix: str, least_sqnr: float, is_quantized: bool = True) -> _File:
    path = f"onnx/model{suffix}.onnx"
    return _File("Xenova/all-MiniLM-L6-v2", path, _tokens, least_sqnr, is_quantized)


_PIPER = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
_FILES = {
    "minilm": _minilm("", 90, is_quantized=False),
    "minilm-fp16": _minilm("_fp16", 40, is_quantized=False),
    "minilm-quantized": _minilm("_quantized", 15),
    "minilm-int8": _minilm("_int8", 15),
    "minilm-uint8": _minilm("_uint8", 15),
    "minilm-q4": _minilm("_q4", 90),
    "minilm-q4f16": _minilm("_q4f16", 40),
    "minilm-bnb4": _minilm("_bnb4", 90),
    "piper": _File("rhasspy/piper-voices", _PIPER, _phonemes, 60),
}


def check(context: Context, outcome: Outcome) -> None:
    """Exports each file with its symbolic axes, and runs it on one thread."""
    rows = []
    for name in context.select(_FILES):
        file = _FILES[name]
        try:
            source = Path(hf_hub_download(file.repository, file.path))
        except Exception as error:
            outcome.sections.append(f"Skipped {name}: {summarize(error)[:100]}")
            continue
        agreement, ours, theirs = _measure(context, source, file.sample())
        times = (f"{ours:.1f} ms", f"{theirs:.1f} ms", f"{ours / theirs:.2f}")
        rows.append((name, f"{agreement:.1f} dB", *times))
        outcome.require(agreement >= file.least_sqnr, f"{name} differs from ONNX Runtime")
        outcome.require(not file.is_quantized or ours <= _SLOWEST * theirs, f"{name} is too slow")
    outcome.require(bool(rows), "no file could be downloaded")
    outcome.add_table("Published files", ["File", "SQNR", "QGraph", "ONNX Runtime", "Ratio"], rows)


def _measure(context: Context, source: Path, sample: Tensors) -> tuple[float, float, float]:
    """Returns the SQNR, and both times in ms. ONNX Runtime is timed with its optimizations."""
    model, inputs = context.folder / "model.mlir", context.folder / "in.npz"
    if export([str(source), "-o", str(model)]):
        raise UserError(f"cannot export '{source}'")
    write_tensors(sample, inputs)
    engines = {"ours": context.compiler.engine(model), "theirs": [*peer_command("ort.run"), source]}
    got = evaluate(engines["ours"], inputs, threads=1)
    expected = load_onnx(source, InputOptions()).run(sample)
    agreement = min(
        sqnr(got[k], x) if got[k].shape == x.shape else -np.inf for k, x in expected.items()
    )
    commands = {name: confined(timed(each, inputs, 1), 1) for name, each in engines.items()}
    times = least_milliseconds(commands, rounds=7, runs=3, threads=1)
    return agreement, times["ours"], times["theirs"]
