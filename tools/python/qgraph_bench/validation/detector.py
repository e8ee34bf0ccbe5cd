"""Compares the boxes, labels and scores of a quantized DETR with those of PyTorch."""

from pathlib import Path

import numpy as np

from qgraph_export.frontends import load_model
from qgraph_export.images import find_images
from qgraph_export.lowering import write_mlir
from qgraph_export.model import Tensors
from qgraph_export.samples import write_samples
from qgraph_export.shapes import InputOptions, ShapeOption

from ..context import Context
from ..corpora import image_samples_of
from ..report import Outcome, progress
from ..workloads import IMAGES
from .detections import Agreement

_SOURCE = "facebook/detr-resnet-50"
_SHAPE = (1, 3, 320, 320)
_CALIBRATION, _EVALUATION = 16, 100
_FLOAT_BOX_HEAD = """\
rules:
  - name: "bbox_predictor.*"
    keep-float: true
  - kind: sigmoid
    keep-float: true
"""
# Each recipe, and the least mean overlap that it must keep.
_RECIPES = {
    "FLOAT": ("scheme: FLOAT\n", 0.999),
    "W8A8": ("scheme: W8A8\n", 0.9),
    "W8A8, float box head": ("scheme: W8A8\n" + _FLOAT_BOX_HEAD, 0.95),
    "A16W8": ("scheme: A16W8\n", 0.9),
}
_LEAST_FOUND = 0.9
_HEAD = ("Recipe", "Found", "Extra", "Mean IoU", "Mean score error")


def check(context: Context, outcome: Outcome) -> None:
    """Fails if a recipe loses detections, or moves their boxes."""
    context.select(())
    compiler, folder = context.compiler, context.folder
    calibration, evaluation = folder / "calibration.npz", folder / "evaluation.npz"
    progress(f"exporting {_SOURCE}")
    expected = _export(context, folder / "float.mlir", calibration, evaluation)
    rows = []
    for name, (recipe, least_overlap) in _RECIPES.items():
        progress(name)
        (folder / "recipe.yaml").write_text("version: 1\n" + recipe)
        settings = f"recipe={folder / 'recipe.yaml'} calibration={calibration}"
        flag = f"--quantize=algorithms=none {settings}"
        model = compiler.write(folder / "float.mlir", folder / "quantized.mlirbc", flag)
        result = Agreement.of(compiler.run(model, evaluation), expected)
        found = f"{result.found} of {result.total}"
        rows.append(
            (name, found, result.extra, f"{result.overlap:.3f}", f"{result.score_error:.3f}")
        )
        outcome.require(result.found >= _LEAST_FOUND * result.total, f"{name} finds {found}")
        outcome.require(result.overlap >= least_overlap, f"{name}: IoU is below {least_overlap}")
    outcome.add_table(_SOURCE, _HEAD, rows)


def _export(context: Context, mlir: Path, calibration: Path, evaluation: Path) -> Tensors:
    """Writes the model and both sets of samples, and returns PyTorch's results for the second."""
    model = load_model(_SOURCE, InputOptions([ShapeOption(None, _SHAPE)]))
    write_mlir(model.to_mlir(), mlir)
    calibrated, scored = (find_images(context.data / name) for name in IMAGES)
    write_samples(image_samples_of(model, calibrated[:_CALIBRATION]), calibration)
    samples = list(image_samples_of(model, scored[:_EVALUATION]))
    write_samples(samples, evaluation)
    results = list(map(model.run, samples))
    return {name: np.concatenate([each[name] for each in results]) for name in results[0]}
