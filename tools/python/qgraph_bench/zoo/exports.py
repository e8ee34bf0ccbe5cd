"""Exports a model with its samples and PyTorch's results, and keeps them for every build."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from qgraph_export.environment import cache_folder
from qgraph_export.frontends import load_model
from qgraph_export.model import ModelOptions
from qgraph_export.samples import write_sample_folders, write_samples
from qgraph_export.shapes import InputOptions, ShapeOption

from ..artifacts import exporter_sources, hash_files, is_filled, refresh
from ..context import Context
from .entries import Entry
from .generation import expected_results, run_for_counting
from .samples import data_files

# Part of each fingerprint: raise it when a change to the zoo alters the files.
_REVISION = 1


@dataclass(frozen=True)
class Counts:
    """A model's size, as PyTorch counts it."""

    # Tied weights count once.
    weights: int
    multiply_adds: int


class Export:
    """The files of one model. Samples and results are stacked, or without `suffix` in folders."""

    def __init__(self, folder: Path, suffix: str) -> None:
        self.folder = folder
        # The float model.
        self.model = folder / "model.mlirbc"
        # The samples that `--quantize` gets, those that are scored, and PyTorch's results for them.
        self.calibration = folder / f"calibration{suffix}"
        self.evaluation = folder / f"evaluation{suffix}"
        self.expected = folder / f"expected{suffix}"

    @property
    def counts(self) -> Counts:
        """The model's size."""
        return Counts(**json.loads((self.folder / "counts.json").read_text()))


def prepare(entry: Entry, context: Context) -> Export:
    """Returns the model's files, made anew if its entry, the data or the exporter has changed."""
    task = entry.task
    sampling = (task.read.__name__, task.calibration, task.evaluation)
    data = hash_files(data_files(context.data))
    folder = cache_folder() / "zoo" / entry.name
    model = (entry.source, entry.input_shape, entry.encoder, entry.cache)
    # Two levels, so that `--reuse-exports` overlooks a change of the exporter and nothing else.
    refresh(folder, (_REVISION, *model, sampling, data), (), lambda: None)
    export = Export(folder / "export", "" if entry.cache else ".npz")
    if not (context.options.reuse_exports and is_filled(export.folder)):
        refresh(export.folder, None, exporter_sources(), lambda: _write(entry, context, export))
    return export


def _write(entry: Entry, context: Context, export: Export) -> None:
    from torch.utils.flop_counter import FlopCounterMode

    from qgraph_export.lowering import write_mlir

    task = entry.task
    shapes = [ShapeOption(None, entry.input_shape)] if entry.input_shape else []
    settings = ModelOptions(
        cache_capacity=entry.cache, all_logits=bool(entry.cache), encoder_only=entry.encoder
    )
    model: Any = load_model(entry.source, InputOptions(shapes), settings)
    calibration = task.read(model, context.data, "calibration", task.calibration)
    samples = list(task.read(model, context.data, "evaluation", task.evaluation))
    write_samples(samples, export.evaluation)
    if entry.cache:
        write_sample_folders(model.samples_by_function(calibration), export.calibration)
        write_samples(expected_results(model, samples), export.expected)
    else:
        write_samples(calibration, export.calibration)
        write_samples(map(model.run, samples), export.expected)

    with FlopCounterMode(display=False) as counter:
        if entry.cache:
            run_for_counting(model)
        else:
            model.run(samples[0])
    module = (model.encoder if entry.cache else model).module.inner
    weights = (module.model.get_encoder() if entry.encoder else module).parameters()
    counts = Counts(sum(each.numel() for each in weights), counter.get_total_flops() // 2)
    (export.folder / "counts.json").write_text(json.dumps(asdict(counts)))

    text = export.model.with_suffix(".mlir")
    write_mlir(model.to_mlir(), text)
    context.compiler.write(text, export.model)
    text.unlink()
