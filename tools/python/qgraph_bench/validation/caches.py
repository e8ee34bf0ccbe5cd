"""Measures a language model's perplexity under each format of its key-value cache."""

from ..context import Context
from ..report import Outcome, progress
from ..workloads import LANGUAGE_MODEL
from .language import Decoder

_WINDOW = 2048
# The highest perplexity of each format, over that with a cache of f32.
_LIMITS = {"f16": 1.001, "int8": 1.005, "int4": 1.03}


def check(context: Context, outcome: Outcome) -> None:
    """Fails if a format loses more than its limit. The weights stay in f32."""
    decoder = Decoder(context, _WINDOW)
    exact = decoder.perplexity(decoder.pytorch)
    rows = [("PyTorch", f"{exact:.3f}", "1.0000")]
    for name in ("f32", *context.select(_LIMITS)):
        with decoder.compiled(f"scheme=FLOAT kv-cache={name}") as predict:
            ratio = decoder.perplexity(predict) / exact
        progress(f"{name}: {ratio:.4f}")
        rows.append((f"`{name}`", f"{ratio * exact:.3f}", f"{ratio:.4f}"))
        limit = _LIMITS.get(name, min(_LIMITS.values()))
        outcome.require(
            ratio <= limit, f"{name} has {ratio:.4f} times the perplexity, above {limit}"
        )
    title = f"{LANGUAGE_MODEL}, {decoder.windows.size:,} tokens of WikiText-2"
    outcome.add_table(title, ("Cache", "Perplexity", "Ratio to PyTorch"), rows)
