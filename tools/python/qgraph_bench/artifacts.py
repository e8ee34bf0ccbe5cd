"""Exports each workload's float models, samples and PyTorch results, and caches them."""

import hashlib
import itertools
import re
import shutil
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from qgraph_export.environment import EXPORT, PACKAGE_ROOT
from qgraph_export.errors import UserError, explained
from qgraph_export.frontends import load_model
from qgraph_export.images import find_images, image_samples
from qgraph_export.model import Model, Tensors
from qgraph_export.samples import write_samples, write_tensors
from qgraph_export.shapes import InputOptions
from qgraph_export.text import read_lines, text_samples

from .ort_run import split_samples
from .report import progress
from .workloads import Workload

LARGE_CALIBRATION = 1000
_SENTENCES = 200
_FEWEST_WORDS = 8
_OPSET = 17


@dataclass(frozen=True)
class Files:
    """The files of one workload. Samples are stacked along their leading axis."""

    folder: Path

    @property
    def mlir(self) -> Path:
        """The float model, as quant-export writes it."""
        return self.folder / "model.mlir"

    @property
    def onnx(self) -> Path:
        """The float model for ONNX Runtime."""
        return self.folder / "model.onnx"

    @property
    def evaluation(self) -> Path:
        """The samples that accuracy is measured on."""
        return self.folder / "evaluation.npz"

    @property
    def expected(self) -> Path:
        """PyTorch's results for them."""
        return self.folder / "expected.npz"

    @property
    def timed_input(self) -> Path:
        """The one sample that latency is measured on."""
        return self.folder / "timed-input.npz"

    @property
    def calibration(self) -> Path:
        """The samples that both quantizers calibrate on."""
        return self.folder / "calibration.npz"

    @property
    def large_calibration(self) -> Path:
        """Those samples repeated, to show how memory grows."""
        return self.folder / "calibration-large.npz"


def prepare(workload: Workload, data: Path, cache: Path) -> Files:
    """Returns the workload's files, made anew if the exporter or the data has changed."""
    files = Files(cache / workload.name)
    sources = [Path(__file__), *exporter_sources(), *PACKAGE_ROOT.glob("*/requirements.txt")]
    for name in filter(None, (workload.evaluation, workload.calibration)):
        sources += [data / name] if workload.is_text else find_images(data / name)
    refresh(files.folder, workload, sources, lambda: _export(workload, data, files))
    return files


def exporter_sources() -> list[Path]:
    """Returns the files that decide what quant-export writes."""
    return [*PACKAGE_ROOT.glob("qgraph_export/**/*.py"), EXPORT.requirements]


def refresh(
    folder: Path, settings: object, sources: Iterable[Path], fill: Callable[[], object]
) -> None:
    """Empties a folder and fills it, unless it was filled from the same settings and sources."""
    digest = hashlib.sha256(repr(settings).encode())
    for path in sorted(sources):
        digest.update(path.read_bytes())
    stamp = folder / "fingerprint"
    if not stamp.exists() or stamp.read_text() != digest.hexdigest():
        progress(f"making {folder}")
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        fill()
        stamp.write_text(digest.hexdigest())


def images(model: Model, folder: Path, limit: int | None = None) -> Iterable[Tensors]:
    """Yields the first images of a folder, with the model's own preprocessing."""
    transform = model.image_transform()
    assert transform
    return image_samples(find_images(folder)[:limit], transform, model.inputs[0])


def _export(workload: Workload, data: Path, files: Files) -> None:
    from qgraph_export.lowering import write_mlir

    model = load_model(workload.source, InputOptions())
    write_mlir(model.to_mlir(), files.mlir)
    write_samples(_samples(model, data / workload.evaluation), files.evaluation)
    evaluation = split_samples(str(files.evaluation))
    write_tensors(evaluation[0], files.timed_input)
    write_samples(map(model.run, evaluation), files.expected)
    if workload.calibration:
        calibration = list(_samples(model, data / workload.calibration))
        write_samples(calibration, files.calibration)
        repeated = itertools.islice(itertools.cycle(calibration), LARGE_CALIBRATION)
        write_samples(repeated, files.large_calibration)
    if workload.published_onnx:
        _fetch_and_fuse(*workload.published_onnx, files.onnx)
    else:
        _export_onnx(model, evaluation[0], files.onnx)


def _samples(model: Model, source: Path) -> Iterable[Tensors]:
    if source.is_dir():
        return images(model, source)
    sentences = list(_sentences(source))
    chosen = sentences[:: max(1, len(sentences) // _SENTENCES)][:_SENTENCES]
    return text_samples(chosen, model.tokenizer(), model.inputs)


def _sentences(path: Path) -> Iterator[str]:
    """Splits WikiText, whose full stops stand alone, and leaves out headings and fragments."""
    for line in read_lines(path):
        if not line.startswith("="):
            yield from (s for s in re.split(r"(?<= \.) ", line) if len(s.split()) >= _FEWEST_WORDS)


def _export_onnx(model: Model, sample: Tensors, path: Path) -> None:
    import torch

    from qgraph_export.torch_model import TorchModel

    assert isinstance(model, TorchModel)
    torch.onnx.export(
        model.module,
        tuple(map(torch.tensor, sample.values())),
        path,
        input_names=list(sample),
        output_names=list(model.run(sample)),
        opset_version=_OPSET,
        dynamo=False,
    )


def _fetch_and_fuse(repository: str, name: str, path: Path) -> None:
    from huggingface_hub import hf_hub_download
    from onnxruntime.transformers.optimizer import optimize_model

    with explained(f"download '{repository}'"):
        source = hf_hub_download(repository, name)
    fused = optimize_model(source, model_type="bert")
    if not fused.is_fully_optimized():
        raise UserError(f"ONNX Runtime did not fuse '{repository}', so it would be timed unfairly")
    fused.save_model_to_file(str(path))
