"""Compares the decoder's perplexity at 4 bits: plain rounding, AWQ with GPTQ, a peer's GPTQ."""

from pathlib import Path

import numpy as np
import torch

from qgraph_export.model import Array

from ..artifacts import cached_file, refresh
from ..context import Context
from ..graphs import packing
from ..peers.llm_compressor import LLM_COMPRESSOR
from ..processes import run
from ..report import Outcome, progress
from ..validation.language import Decoder
from ..workloads import LANGUAGE_MODEL

_GROUP_SIZE = 64
# A group has an f16 scale and a byte for its zero point.
_UNIFORM_BITS = 4 + 24 / _GROUP_SIZE
_CALIBRATION_WINDOWS = 16
_LEAST_REMOVED = 0.4
# The peer leaves the embedding, and the head that is tied to it, in float.
_RECIPE = """\
version: 1
rules:
  - {name: model.embed_tokens, keep-float: true}
  - {name: lm_head, keep-float: true}
"""
_PEER_SCRIPT = LLM_COMPRESSOR.requirements.with_name("gptq.py")


def compare(context: Context, outcome: Outcome) -> None:
    """Requires that the algorithms remove enough of plain rounding's loss, and match the peer."""
    decoder = Decoder(context)
    calibration = decoder.calibration_windows(_CALIBRATION_WINDOWS)
    exact, peer = _pytorch_perplexities(decoder, calibration, context.cache)
    recipe = context.folder / "decoder.yaml"
    recipe.write_text(_RECIPE)

    def ours(algorithms: str) -> float:
        progress(f"decoder: {algorithms}")
        settings = f'{packing("W4A16", _GROUP_SIZE)} recipe="{recipe}" {algorithms}'
        with decoder.compiled(settings) as predict:
            return decoder.perplexity(predict)

    plain = ours("algorithms=none")
    algorithms = f'algorithms=awq,gptq calibration="{decoder.write_calibration(calibration)}"'
    best, budget = ours(algorithms), f"bits-per-weight={_UNIFORM_BITS:g}"

    def removed(perplexity: float) -> float:
        return (plain - perplexity) / (plain - exact)

    rows = {
        "Plain rounding": plain,
        "`awq,gptq`": best,
        f"`awq,gptq` and `{budget}`": ours(f"{algorithms} {budget}"),
        "llm-compressor's GPTQ": peer,
    }
    outcome.add_table(
        f"{LANGUAGE_MODEL}, W4A16 in groups of {_GROUP_SIZE}, {decoder.windows.size:,} tokens",
        ("Weights", "Perplexity", "Share of the added perplexity removed"),
        [
            ("Float", f"{exact:.3f}", ""),
            *((name, f"{value:.3f}", f"{removed(value):.1%}") for name, value in rows.items()),
        ],
    )
    failure = f"decoder: awq,gptq removes less than {_LEAST_REMOVED:.0%}"
    outcome.require(removed(best) >= _LEAST_REMOVED, failure)
    outcome.require(best <= peer, "decoder: awq,gptq is worse than llm-compressor's GPTQ")


def _pytorch_perplexities(decoder: Decoder, calibration: Array, cache: Path) -> tuple[float, float]:
    """Returns those of the float weights and of the peer's, which `decoder.module` may keep."""
    folder = cache / "smollm2-llm-compressor"
    matrices, windows = folder / "matrices.pt", folder / "windows.npy"
    checkpoint = decoder.graph.checkpoint

    def quantize() -> None:
        LLM_COMPRESSOR.install()
        np.save(windows, calibration)
        arguments = [checkpoint, windows, str(_GROUP_SIZE), matrices]
        run([LLM_COMPRESSOR.python, "-P", _PEER_SCRIPT, *map(str, arguments)])

    def measure(path: Path) -> None:
        exact = decoder.perplexity(decoder.pytorch)
        unknown = decoder.module.load_state_dict(torch.load(matrices), strict=False).unexpected_keys
        assert not unknown, unknown
        np.save(path, [exact, decoder.perplexity(decoder.pytorch)])

    settings = (checkpoint.name, _GROUP_SIZE, calibration.tolist())
    refresh(folder, settings, [_PEER_SCRIPT, LLM_COMPRESSOR.requirements], quantize)
    path = folder / f"scores-{decoder.windows.size}" / "perplexities.npy"
    exact, peer = np.load(cached_file(path, decoder.windows.tolist(), (), measure))
    return exact, peer
