"""Times a Mixtral block with 2 of its 8 experts chosen, against the same block with all 8."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors.torch import save_file

from qgraph_export.model import Array

from ..context import Context
from ..deployment.library import Library, load
from ..graphs import Graph, export
from ..metrics import relative_error, sqnr
from ..report import Outcome, counted, progress
from ..timing import least_thread_seconds
from . import moe_block
from .moe_block import CHOSEN, EXPERTS, WIDTH

_SCHEMES = ("FLOAT", "W8A8", "W8A8_DYNAMIC", "W8A16", "W4A16")
# The inputs for each number of tokens. Short ones take turns, so that the experts change from run
# to run, as they do in use, and two of them cannot stay in the cache.
_INPUTS = {1: 16, 16: 4, 128: 1, 512: 1}
_COMPARED_TOKENS = 128
_ROUNDS = 5
_LIMIT_OF_TIME = 0.4
_LIMIT_OF_FLOAT_ERROR = 1e-5


def check(context: Context, outcome: Outcome) -> None:
    """Fails if float differs from PyTorch, or the two experts take more than their share."""
    schemes = context.select(_SCHEMES)
    torch.set_grad_enabled(False)
    block = moe_block.make_block(CHOSEN)
    random = np.random.default_rng(0)
    inputs = {
        tokens: random.standard_normal((count, 1, tokens, WIDTH), np.float32)
        for tokens, count in _INPUTS.items()
    }
    calibration, checkpoint = context.folder / "samples.npz", context.folder / "block.safetensors"
    np.savez(calibration, random.standard_normal((1, 256, WIDTH), np.float32))
    save_file(block.state_dict(), checkpoint)
    graphs = [Graph(_export(context.cache, name), checkpoint) for name in ("sparse", "dense")]
    compared = inputs[_COMPARED_TOKENS][0]
    expected = block(torch.from_numpy(compared)).numpy()

    rows = [["Share of experts chosen", "", *(f"{_share(block, x):.2f}" for x in inputs.values())]]
    for scheme in schemes:
        settings = f"scheme={scheme}" + f' calibration="{calibration}"' * (scheme == "W8A8")
        folders = [graph.cached_library(context.compiler, scheme, settings) for graph in graphs]
        progress(f"timing {scheme}")
        with load(folders[0]) as sparse, load(folders[1]) as dense:
            row = [f"`{scheme}`", _accuracy(scheme, sparse.run([compared]), expected, outcome)]
            for tokens, samples in inputs.items():
                few, every = _milliseconds((sparse, dense), samples)
                row.append(f"{few:.1f} / {every:.1f} = {few / every:.2f}")
                outcome.require(
                    few <= _LIMIT_OF_TIME * every,
                    f"{scheme}, {tokens} token(s): {few / every:.2f} of the time of all experts",
                )
        rows.append(row)
    checkpoint.unlink()
    head = ("Scheme", "Against PyTorch", *(counted(n, "token") for n in inputs))
    outcome.add_table(f"Milliseconds with top-{CHOSEN} / with top-{EXPERTS}", head, rows)


def _export(cache: Path, factory: str) -> Path:
    source = Path(moe_block.__file__)
    return export(cache / f"moe-{factory}", [f"{source}:{factory}", "--dynamic=1"], [source])


def _share(block: Any, samples: Array) -> float:
    """Returns the mean share of the experts that get any token."""
    logits = samples @ block.gate.weight.numpy().T
    chosen = np.argsort(logits)[..., -CHOSEN:]
    return float(np.mean([len(np.unique(each)) for each in chosen])) / EXPERTS


def _accuracy(scheme: str, result: Array, expected: Array, outcome: Outcome) -> str:
    if scheme != "FLOAT":
        return f"{sqnr(result, expected):.1f} dB"
    error = relative_error(result, expected)
    outcome.require(error <= _LIMIT_OF_FLOAT_ERROR, f"FLOAT differs from PyTorch by {error:.1e}")
    return f"{error:.1e}"


def _milliseconds(models: Sequence[Library], samples: Array) -> list[float]:
    """Returns each model's processor time for a sample, in the fastest of its rounds."""

    def run_all(model: Library) -> None:
        for sample in samples:
            model.run([sample])

    seconds = least_thread_seconds([partial(run_all, model) for model in models], _ROUNDS)
    return [each * 1e3 / len(samples) for each in seconds]
