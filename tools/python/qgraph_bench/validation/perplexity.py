"""Measures a language model's perplexity under each scheme, beside float and ONNX Runtime."""

import torch

from qgraph_export.model import Array

from ..context import Context
from ..graphs import packing, uniform_packing
from ..metrics import relative_error
from ..peers.ort.nbits import round_weight
from ..report import Outcome, progress
from ..workloads import LANGUAGE_MODEL
from .language import Decoder

_CALIBRATION_WINDOWS = 4
_PEER_GROUP_SIZE = 32
_FLOAT, _EIGHT_BITS, _FOUR_BITS = "FLOAT", "W8A16", f"W4A16/{_PEER_GROUP_SIZE}"
# A scheme, after a slash its group size, and after a plus an algorithm.
_SCHEMES = (
    *(_FLOAT, _EIGHT_BITS, _FOUR_BITS, "W4A16/128", "W6A16/128", "W5A16/128"),
    *("W3A16/128", "W2A16/128", "W4A8_DYNAMIC/128", "W8A8_DYNAMIC", "W8A8"),
    *("W4A16/128+awq", "W8A8+smoothquant", "W8A8+default"),
)
_LIMIT_OF_FLOAT_ERROR = 1e-4
_LIMIT_OF_EIGHT_BITS = 1.01
# Equal weights give perplexities this close, whatever the order of the sums.
_TIE = 1.0001


def check(context: Context, outcome: Outcome) -> None:
    """Fails if float differs from PyTorch, or W8A16 or W4A16 loses more than its target allows."""
    schemes = list(dict.fromkeys([_FLOAT, *context.select(_SCHEMES)]))
    decoder = Decoder(context)
    samples = decoder.write_calibration(decoder.calibration_windows(_CALIBRATION_WINDOWS))

    results: dict[str, float] = {}
    rows = []
    for name in schemes:
        rounding, _, algorithm = name.partition("+")
        scheme, _, group_size = rounding.partition("/")
        settings = uniform_packing(scheme, int(group_size)) if group_size else packing(scheme)
        if algorithm != "default":
            settings += f" algorithms={algorithm or 'none'}"
        if algorithm or scheme == "W8A8":
            settings += f' calibration="{samples}"'
        with decoder.compiled(settings) as predict:
            if name == _FLOAT:
                first = decoder.windows[0]
                _compare_float(predict(first), decoder.pytorch(first), outcome)
            results[name] = decoder.perplexity(predict)
        progress(f"{name}: {results[name]:.3f}")
        suffix = {"": "", "default": " with the default"}.get(algorithm, f" with `{algorithm}`")
        rows.append((f"`{scheme}`{suffix}", group_size, results[name]))
        if name == _EIGHT_BITS:
            limit = _LIMIT_OF_EIGHT_BITS * results[_FLOAT]
            outcome.require(results[name] <= limit, f"{name} is above {limit:.3f}")
        if name == _FOUR_BITS:
            peer = _peer_perplexity(decoder)
            rows.append(("ONNX Runtime, 4 bits", group_size, peer))
            failure = f"{name} is worse than ONNX Runtime's rounding"
            outcome.require(results[name] <= _TIE * peer, failure)
    outcome.add_table(
        f"{LANGUAGE_MODEL}, {decoder.windows.size:,} tokens of WikiText-2",
        ("Scheme", "Group size", "Perplexity", "Ratio to float"),
        ((*labels, f"{value:,.3f}", f"{value / results[_FLOAT]:,.3f}") for *labels, value in rows),
    )


def _compare_float(logits: Array, expected: Array, outcome: Outcome) -> None:
    error = relative_error(logits, expected)
    outcome.sections.append(
        f"On the first window, `FLOAT` differs from PyTorch by {error:.1e} of the largest logit."
    )
    outcome.require(error <= _LIMIT_OF_FLOAT_ERROR, f"FLOAT differs from PyTorch by {error:.1e}")


def _peer_perplexity(decoder: Decoder) -> float:
    """Rounds every matrix of the model in place: the linear layers, and the tied embedding."""
    for weight in decoder.module.parameters():
        if weight.ndim == 2:
            weight.copy_(torch.from_numpy(round_weight(weight.numpy(), _PEER_GROUP_SIZE)))
    result = decoder.perplexity(decoder.pytorch)
    progress(f"ONNX Runtime: {result:.3f}")
    return result
