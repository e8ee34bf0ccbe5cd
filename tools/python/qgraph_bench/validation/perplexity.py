"""Measures a language model's perplexity under each scheme, beside float and ONNX Runtime."""

import math
import shutil
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers

from qgraph_export.errors import UserError
from qgraph_export.model import Array, Tensors

from ..deployment import library
from ..metrics import relative_error
from ..report import progress
from ..workloads import CALIBRATION_TEXT, EVALUATION_TEXT
from .context import Context
from .graphs import LANGUAGE_MODEL, language_model, packing
from .nbits import round_weight
from .outcome import Outcome

_WINDOW = 512
_CALIBRATION_WINDOWS = 4
_PEER_GROUP_SIZE = 32
_FLOAT, _EIGHT_BITS, _FOUR_BITS = "FLOAT", "W8A16", f"W4A16/{_PEER_GROUP_SIZE}"
# A scheme, after a slash its group size, and after a plus an algorithm.
_SCHEMES = (
    *(_FLOAT, _EIGHT_BITS, _FOUR_BITS, "W4A16/128", "W6A16/128", "W5A16/128"),
    *("W3A16/128", "W2A16/128", "W4A8_DYNAMIC/128", "W8A8_DYNAMIC", "W8A8"),
    *("W4A16/128+awq", "W8A8+smoothquant"),
)
_LIMIT_OF_FLOAT_ERROR = 1e-4
_LIMIT_OF_EIGHT_BITS = 1.01
# Equal weights give perplexities this close, whatever the order of the sums.
_TIE = 1.0001


def check(context: Context) -> Outcome:
    """Fails if float differs from PyTorch, or W8A16 or W4A16 loses more than its target allows."""
    schemes = list(dict.fromkeys([_FLOAT, *context.select(_SCHEMES)]))
    torch.set_num_threads(1)
    torch.set_grad_enabled(False)
    graph = language_model(context.cache, _WINDOW, all_logits=True)
    model = transformers.AutoModelForCausalLM.from_pretrained(graph.checkpoint, dtype=torch.float32)
    tokenizer = transformers.AutoTokenizer.from_pretrained(graph.checkpoint)
    count = math.ceil(context.options.tokens / _WINDOW)
    windows = _windows(tokenizer, context.data / EVALUATION_TEXT, count)
    caches = _empty_caches(model.config)
    samples = _write_calibration(context, tokenizer, caches)

    outcome = Outcome()
    results: dict[str, float] = {}
    for name in schemes:
        rounding, _, algorithm = name.partition("+")
        scheme, _, group_size = rounding.partition("/")
        settings = packing(scheme, int(group_size or 0))
        if algorithm:
            settings += f" algorithms={algorithm}"
        if algorithm or scheme == "W8A8":
            settings += f' calibration="{samples}"'
        folder = graph.compile(context.compiler, settings, context.folder / name.replace("/", "-"))
        with library.load(folder) as ours:
            losses: list[float] = []
            for ids in windows:
                logits = ours.run([ids, np.ones_like(ids), *caches.values()])
                if name == _FLOAT and not losses:
                    _compare_float(logits, _logits(model, ids), outcome)
                losses.append(_loss(logits, ids))
        shutil.rmtree(folder)
        results[name] = math.exp(np.mean(losses))
        progress(f"{name}: {results[name]:.3f}")
        if name == _FOUR_BITS:
            results["peer"] = _peer_perplexity(model, windows)
    _report(results, count * _WINDOW, outcome)
    return outcome


def _windows(tokenizer: Any, text: Path, count: int) -> Array:
    """Returns batches of one window each, spread evenly over the text."""
    ids = np.array(tokenizer(text.read_text("utf-8"), verbose=False)["input_ids"], np.int64)
    available = len(ids) // _WINDOW
    if count > available:
        raise UserError(f"'{text}' has only {available * _WINDOW} tokens in whole windows")
    windows = ids[: available * _WINDOW].reshape(available, 1, _WINDOW)
    return windows[np.arange(count) * available // count]


def _empty_caches(config: Any) -> Tensors:
    shape = (1, config.num_key_value_heads, _WINDOW, config.head_dim)
    return {
        f"past.{layer}.{part}": np.zeros(shape, np.float32)
        for layer in range(config.num_hidden_layers)
        for part in ("key", "value")
    }


def _write_calibration(context: Context, tokenizer: Any, caches: Tensors) -> Path:
    folder = context.folder / "calibration"
    folder.mkdir()
    windows = _windows(tokenizer, context.data / CALIBRATION_TEXT, _CALIBRATION_WINDOWS)
    for index, ids in enumerate(windows):
        sample = {"input_ids": ids, "attention_mask": np.ones_like(ids), **caches}
        np.savez_compressed(folder / f"{index}.npz", **sample)
    return folder


def _logits(model: Any, ids: Array) -> Array:
    return model(torch.from_numpy(ids), use_cache=False).logits.numpy()


def _loss(logits: Array, ids: Array) -> float:
    """Returns the mean negative log-likelihood of every token but the first."""
    predictions, targets = torch.from_numpy(logits[0, :-1]), torch.from_numpy(ids[0, 1:])
    return float(torch.nn.functional.cross_entropy(predictions, targets))


def _compare_float(logits: Array, expected: Array, outcome: Outcome) -> None:
    error = relative_error(logits, expected)
    outcome.sections.append(
        f"On the first window, `FLOAT` differs from PyTorch by {error:.1e} of the largest logit."
    )
    outcome.require(error <= _LIMIT_OF_FLOAT_ERROR, f"FLOAT differs from PyTorch by {error:.1e}")


def _peer_perplexity(model: Any, windows: Array) -> float:
    """Rounds every matrix of the model in place: the linear layers, and the tied embedding."""
    for weight in model.parameters():
        if weight.ndim == 2:
            weight.copy_(torch.from_numpy(round_weight(weight.numpy(), _PEER_GROUP_SIZE)))
    result = math.exp(np.mean([_loss(_logits(model, ids), ids) for ids in windows]))
    progress(f"ONNX Runtime: {result:.3f}")
    return result


def _report(results: dict[str, float], tokens: int, outcome: Outcome) -> None:
    rows = []
    for name, value in results.items():
        rounding, _, algorithm = name.partition("+")
        scheme, _, group_size = rounding.partition("/")
        labels = (f"`{scheme}`" + (f" with `{algorithm}`" if algorithm else ""), group_size)
        if name == "peer":
            labels = ("ONNX Runtime, 4 bits", str(_PEER_GROUP_SIZE))
        ratio = value / results[_FLOAT]
        rows.append((*labels, f"{value:,.3f}", f"{ratio:,.3f}"))
    head = ("Scheme", "Group size", "Perplexity", "Ratio to float")
    outcome.add_table(f"{LANGUAGE_MODEL}, {tokens:,} tokens of WikiText-2", head, rows)
    if _EIGHT_BITS in results:
        limit = _LIMIT_OF_EIGHT_BITS * results[_FLOAT]
        outcome.require(results[_EIGHT_BITS] <= limit, f"{_EIGHT_BITS} is above {limit:.3f}")
    if _FOUR_BITS in results:
        met = results[_FOUR_BITS] <= _TIE * results["peer"]
        outcome.require(met, f"{_FOUR_BITS} is worse than ONNX Runtime's rounding")
