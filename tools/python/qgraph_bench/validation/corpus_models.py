"""Gives the models of the corpus the weights and samples that they need to run."""

import math
import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from qgraph_export.model import Array, is_float
from qgraph_export.samples import write_tensors
from qgraph_export.shapes import DTYPES

from ..compiler import WITHOUT_WEIGHTS, Compiler

_SAMPLES = 2
_TENSOR = re.compile(r"tensor<((?:\d+x)*)(\w+)>")
_ELIDED = re.compile(r"dense_resource<__elided__>(?=}?>? : (tensor<\w+>))")


@dataclass(frozen=True)
class CorpusModel:
    """What a file does not say about itself."""

    # "full", "int8", "splat", "elided" or "arguments".
    weights: str
    # The arguments that are not weights, where the others are.
    inputs: tuple[int, ...] = ()
    # The function to keep, where a harness calls it.
    entry: str | None = None
    # Why the model is only annotated.
    obstacle: str | None = None


_FULL, _SPLAT = CorpusModel("full"), CorpusModel("splat")
_TOO_LARGE = CorpusModel("arguments", obstacle="7 GB of weights")
MODELS = {
    "buddy_bert": CorpusModel("arguments", inputs=(-4, -3, -2, -1)),
    "buddy_deepseek_decode_linalg": _TOO_LARGE,
    "buddy_deepseek_decode_tosa": _TOO_LARGE,
    "buddy_deepseek_prefill": _TOO_LARGE,
    "buddy_mobilenetv3": CorpusModel("arguments", inputs=(0,)),
    "buddy_transformer_block": CorpusModel("arguments", inputs=(0, 1, 6, 8)),
    "fx_mobilenetv2": CorpusModel("arguments", inputs=(0,)),
    "hlo_mobilebert": _SPLAT,
    "hlo_mobilenetv3": CorpusModel("splat", entry="predict"),
    "jax_resnet": CorpusModel("arguments", inputs=(-1,)),
    "onnx_dronet": _FULL,
    "onnx_qdq_transformer": CorpusModel("int8"),
    "torch_bert": CorpusModel("elided"),
    "torch_convnext_tiny": _SPLAT,
    "torch_lenet": _FULL,
    "torch_mhsa": _FULL,
    "torch_mobilenetv3_small": _SPLAT,
    "torch_resblock": _FULL,
    "torch_resnet18": _SPLAT,
    "torch_squeezenet1_1": _SPLAT,
    "tosa_tf_cnn": _FULL,
    "tosa_tf_mobilenetv2": _SPLAT,
    "tosa_torch_resnet18": CorpusModel("elided"),
}


def without_harness(model: CorpusModel) -> list[str]:
    """Returns the upstream passes that leave only the model's own function public."""
    return [f"--symbol-privatize=exclude={model.entry}", "--symbol-dce"] if model.entry else []


def make_runnable(
    compiler: Compiler, source: Path, model: CorpusModel, folder: Path
) -> tuple[Path, Path]:
    """Writes the model with all of its weights as constants, and samples. Returns both paths."""
    generator = np.random.default_rng(0)
    text = folder / "source.mlir"
    text.write_text(_fill_elided(_drop_timers(source.read_text()), generator))
    passes = without_harness(model)
    types = _argument_types(compiler.opt(text, *passes, *WITHOUT_WEIGHTS))
    inputs = [index % len(types) for index in model.inputs] or range(len(types))
    weights = {f"arg{i}": _weight(t, generator) for i, t in enumerate(types) if i not in inputs}
    if weights:
        write_tensors(weights, folder / "weights.npz")
        passes.append(f"--quant-bind-weights=path={folder / 'weights.npz'}")
    samples = {f"arg{index}": _samples(types[index], generator) for index in inputs}
    write_tensors(samples, folder / "samples.npz")
    return compiler.write(text, folder / "float.mlirbc", *passes), folder / "samples.npz"


def _drop_timers(text: str) -> str:
    """Removes calls of the profiling functions that one model declares and does not define."""
    text = re.sub(r"(?:func\.)?call @rtclock\(\) : \(\) -> f64", "arith.constant 0.0 : f64", text)
    return "\n".join(line for line in text.splitlines() if "call @record_timing(" not in line)


def _fill_elided(text: str, generator: np.random.Generator) -> str:
    return _ELIDED.sub(lambda m: f'dense<"0x{_weight(m[1], generator).tobytes().hex()}">', text)


def _argument_types(text: str) -> list[str]:
    signature = next(
        line for line in text.splitlines() if "func.func" in line and " private " not in line
    )
    return re.findall(r"%\w+: (tensor<\w+>)", signature)


def _parse(tensor_type: str) -> tuple[list[int], str]:
    match = _TENSOR.fullmatch(tensor_type)
    assert match
    return [int(size) for size in match[1].split("x")[:-1]], DTYPES[match[2]]


def _weight(tensor_type: str, generator: np.random.Generator) -> Array:
    """Returns values that keep activations finite. A vector may be a variance, so is positive."""
    shape, dtype = _parse(tensor_type)
    if not is_float(dtype):
        return np.zeros(shape, dtype)
    if sum(size > 1 for size in shape) <= 1:
        return generator.uniform(0.5, 1.0, shape).astype(dtype)
    fan_in = math.prod(shape[1:])
    return (generator.standard_normal(shape, np.float32) / math.sqrt(fan_in)).astype(dtype)


def _samples(tensor_type: str, generator: np.random.Generator) -> Array:
    """Returns normal floats, or ones, which are valid as indices and as masks."""
    shape, dtype = _parse(tensor_type)
    if not is_float(dtype):
        return np.ones([_SAMPLES, *shape], dtype)
    return generator.standard_normal([_SAMPLES, *shape]).astype(dtype)
