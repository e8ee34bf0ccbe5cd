"""Compares the boxes, labels and scores of a quantized DETR with those of PyTorch."""

import numpy as np

from ..artifacts import prepare
from ..context import Context
from ..report import Outcome, progress
from ..workloads import Workload
from .detections import Agreement

_WORKLOAD = Workload("detr", "facebook/detr-resnet-50", shape=(3, 320, 320), counts=(16, 100))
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
    files = prepare(_WORKLOAD, context.data, context.cache)
    expected = dict(np.load(files.expected_of(files.evaluation)))
    rows = []
    for name, (recipe, least_overlap) in _RECIPES.items():
        progress(name)
        (folder / "recipe.yaml").write_text("version: 1\n" + recipe)
        settings = f'recipe="{folder / "recipe.yaml"}" calibration="{files.calibration}"'
        flag = f"--quantize=algorithms=none {settings}"
        model = compiler.write(files.mlir, folder / "quantized.mlirbc", flag)
        result = Agreement.of(compiler.run(model, files.evaluation), expected)
        found = f"{result.found} of {result.total}"
        means = (f"{result.overlap:.3f}", f"{result.score_error:.3f}")
        rows.append((name, found, result.extra, *means))
        outcome.require(result.found >= _LEAST_FOUND * result.total, f"{name} finds {found}")
        outcome.require(result.overlap >= least_overlap, f"{name}: IoU is below {least_overlap}")
    outcome.add_table(_WORKLOAD.source, _HEAD, rows)
