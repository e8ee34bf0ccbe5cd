"""Compares sharing groups, scales and zero points with torchao's, site by site."""

from collections import Counter
from typing import Any

import numpy as np
import torch

from qgraph_export.frontends import load_model
from qgraph_export.images import find_images
from qgraph_export.lowering import write_mlir
from qgraph_export.samples import write_tensors
from qgraph_export.shapes import InputOptions
from qgraph_export.torch_model import TorchModel, describe_tensor

from ..context import Context
from ..corpora import image_samples_of
from ..peers import xnnpack
from ..report import Outcome, progress
from ..workloads import IMAGES, WORKLOADS
from . import sites
from .pt2e_differences import UNEXPLAINED, Finding, compare
from .pt2e_models import MODELS

_IMAGES = 16
_SUMMARY = ("Model", "Equal weights", "Equal activations", "Largest scale error", "Differences")


def check(context: Context, outcome: Outcome) -> None:
    """Fails on a difference that no known cause explains."""
    names = context.select(MODELS)
    images = _load_images(context)
    summary = []
    for name in names:
        progress(name)
        findings = _compare_model(context, name, images)
        differences = [each for each in findings if each.cause]
        rows = [(f"`{each.name}`", each.cause, each.detail) for each in differences]
        head = ("Site", "Cause", "QGraph, against torchao")
        outcome.add_table(f"Differences in {name}", head, rows)
        causes = Counter(each.cause for each in differences)
        outcome.require(UNEXPLAINED not in causes, f"{name}: {causes[UNEXPLAINED]} unexplained")
        shares = [_share_equal(findings, role) for role in ("weight", "activation")]
        largest_error = max(each.error for each in findings)
        counts = ", ".join(f"{count} {cause}" for cause, count in causes.items())
        summary.append((name, *shares, f"{largest_error:.1e}", counts))
    outcome.add_table("Summary", _SUMMARY, summary)


def _load_images(context: Context) -> Any:
    """Returns the calibration images as ResNet-18 takes them, for all models."""
    model = load_model(WORKLOADS["resnet18"].source, InputOptions())
    samples = image_samples_of(model, find_images(context.data / IMAGES.calibration)[:_IMAGES])
    return torch.tensor(np.concatenate([sample["x"] for sample in samples]))


def _compare_model(context: Context, name: str, images: Any) -> list[Finding]:
    module = MODELS[name](images).eval()
    model, samples = context.folder / f"{name}.mlir", context.folder / "samples.npz"
    write_mlir(TorchModel(module, [describe_tensor("x", images[:1])]).to_mlir(), model)
    write_tensors({"x": images.numpy()}, samples)
    layers = sites.calibrate(context.compiler, model, samples)
    return compare(layers, xnnpack.calibrate(module, images))


def _share_equal(findings: list[Finding], role: str) -> str:
    causes = [each.cause for each in findings if each.role == role]
    return f"{causes.count(None)} of {len(causes)}"
