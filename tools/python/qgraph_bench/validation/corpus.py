"""Counts the products that are present, recognised and quantized in each model of the corpus."""

import re
import tempfile
from pathlib import Path

import numpy as np

from qgraph_export.errors import UserError

from ..compiler import WITHOUT_WEIGHTS, Compiler, mlir_opt
from ..context import Context
from ..metrics import sqnr
from ..processes import run
from ..report import Outcome, progress
from .corpus_models import MODELS, CorpusModel, make_runnable, without_harness
from .products import count_memref_products, count_tensor_products

_KINDS = "(?:linear|matmul|conv1d|conv2d|conv_transpose2d)"
_LISTED = re.compile(rf"^\S+ +{_KINDS} ", re.MULTILINE)
_EXPLAINED = re.compile(rf"^layer .* \({_KINDS}\)\n((?:  .*\n)*)", re.MULTILINE)
_INTEGER_KERNEL = re.compile(rf"qkernel\.{_KINDS} .* : \(tensor<[\d?x]*u?i(?:8|16)>")
_HEAD = ("Model", "Weights", "Present", "In memref form", "Recognised", "Quantized", "Result")


def check(context: Context, outcome: Outcome) -> None:
    """Fails if a product on tensors is not recognised, or if a tool fails."""
    rows = []
    for name in context.select(MODELS):
        progress(name)
        model = MODELS[name]
        source = context.data / "models" / f"{name}.mlir"
        text = run(mlir_opt(source, *without_harness(model), *WITHOUT_WEIGHTS))
        present = count_tensor_products(text)
        row: list[object] = [f"`{name}`", model.weights, present, count_memref_products(text) or ""]
        try:
            with tempfile.TemporaryDirectory(dir=context.folder) as scratch:
                recognised, *rest = _quantize(context.compiler, source, model, Path(scratch))
            row += [recognised, *rest]
            outcome.require(recognised == present, f"{name}: {recognised} of {present} recognised")
        except UserError as error:
            outcome.failures.append(f"{name}: {error}")
        rows.append(row + ["failed"] * (len(_HEAD) - len(row)))
    outcome.add_table("Contractions and convolutions", _HEAD, rows)


def _quantize(
    compiler: Compiler, source: Path, model: CorpusModel, folder: Path
) -> tuple[int, object, str]:
    """Returns how many products are recognised and quantized, and what became of the model."""
    report = compiler.report(source, "--quant-prepare", "--quant-annotate", "--quant-explain")
    if model.obstacle:
        annotated = sum("stays float" not in layer for layer in _EXPLAINED.findall(report))
        return _recognised(compiler, source), f"{annotated} annotated", f"not run: {model.obstacle}"
    original, samples = make_runnable(compiler, source, model, folder)
    recognised = _recognised(compiler, original)
    flag = f"--quantize=algorithms=none calibration={samples}"
    quantized = compiler.write(original, folder / "int8.mlirbc", flag)
    fused = compiler.opt(quantized, "--quant-fuse", *WITHOUT_WEIGHTS)
    kernels = len(_INTEGER_KERNEL.findall(fused))
    results = compiler.run(quantized, samples)
    if model.weights == "int8":
        return recognised, kernels, "runs with its own scales"
    if model.weights != "full":
        return recognised, kernels, "runs; structural only"
    expected = compiler.run(original, samples)
    worst = np.min([sqnr(results[name], expected[name]) for name in expected])
    return recognised, kernels, f"{worst:.1f} dB"


def _recognised(compiler: Compiler, model: Path) -> int:
    return len(_LISTED.findall(compiler.report(model, "--quant-list-layers")))
