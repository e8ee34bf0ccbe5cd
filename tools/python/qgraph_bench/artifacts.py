"""Exports each workload's float models, samples and PyTorch results, and caches them."""

import fcntl
import hashlib
import itertools
import shutil
import zipfile
from collections.abc import Callable, Iterable
from pathlib import Path

import numpy as np

from qgraph_export.audio import find_clips
from qgraph_export.environment import EXPORT, PACKAGE_ROOT
from qgraph_export.frontends import load_model
from qgraph_export.images import find_images
from qgraph_export.model import Model, ModelOptions, Tensors
from qgraph_export.samples import write_samples, write_tensors
from qgraph_export.shapes import InputOptions, ShapeOption

from .corpora import image_samples_of, sentence_samples
from .peers.ort.float_models import OPSET, export_onnx, fetch_and_fuse
from .report import progress
from .workloads import CLIPS, Workload

LARGE_CALIBRATION = 1000
_STAMP = "fingerprint"
# Part of each fingerprint: raise it when a change here alters the files.
_REVISION = 2


class Files:
    """The files of one workload. Samples are stacked along their leading axis.

    Those that not every measurement needs are made when they are first asked for.
    """

    def __init__(self, workload: Workload, folder: Path) -> None:
        self.workload, self.folder = workload, folder
        # The float model, as quant-export writes it.
        self.mlir = folder / "model.mlir"
        # The samples that every quantizer calibrates on, and those that accuracy is measured on.
        self.calibration = folder / "calibration.npz"
        self.evaluation = folder / "evaluation.npz"
        # The one batch that latency is measured on.
        self.timed_input = folder / "timed-input.npz"

    @property
    def large_calibration(self) -> Path:
        """The calibration samples repeated, to show how memory grows."""

        def write(path: Path) -> None:
            samples = itertools.cycle(read_batches(self.calibration))
            write_samples(itertools.islice(samples, LARGE_CALIBRATION), path)

        return self.derive("calibration-large/samples.npz", LARGE_CALIBRATION, write)

    @property
    def onnx(self) -> Path:
        """The float model as PyTorch exports it."""

        def write(path: Path) -> None:
            export_onnx(self.load(), dict(np.load(self.timed_input)), path)

        return self.derive("onnx/model.onnx", OPSET, write)

    @property
    def fused_onnx(self) -> Path:
        """The float model that ONNX Runtime runs fastest."""
        published = self.workload.published_onnx
        if not published:
            return self.onnx
        return self.derive(
            "onnx-fused/model.onnx", published, lambda path: fetch_and_fuse(*published, path)
        )

    def quantize_flag(self, samples: Path | None = None) -> str:
        """Returns `--quantize` for the workload's scheme, by default on `calibration`."""
        flag = f"--quantize=scheme={self.workload.scheme}"
        if self.workload.is_static:
            flag += f' calibration="{samples or self.calibration}"'
        return flag

    def load(self, batch: int | None = None) -> Model:
        """Loads the float model in PyTorch."""
        workload = self.workload
        shape = ShapeOption(None, (batch or workload.batch, *workload.shape))
        shapes = InputOptions([shape] if workload.shape else [])
        return load_model(workload.source, shapes, ModelOptions(encoder_only=workload.encoder))

    def expected_of(self, samples: Path) -> Path:
        """Returns PyTorch's results for the evaluation samples, or for a `head` of them."""

        def write(path: Path) -> None:
            write_samples(map(self.load().run, read_batches(samples)), path)

        return self.derive(f"expected-{sample_count(samples)}/results.npz", None, write)

    def head(self, samples: Path, count: int) -> Path:
        """Returns a file of the first `count` of these samples."""
        if count >= sample_count(samples):
            return samples

        def write(path: Path) -> None:
            write_tensors(read_batches(samples, count)[0], path)

        return self.derive(f"{samples.stem}-{count}/samples.npz", None, write)

    def derive(self, name: str, settings: object, write: Callable[[Path], object]) -> Path:
        """Returns a file that is kept until its settings or the workload's own files change.

        Its name starts with a subfolder, which it has to itself.
        """
        return cached_file(self.folder / name, settings, (), write)


def prepare(workload: Workload, data: Path, cache: Path) -> Files:
    """Returns the workload's files, made anew if the exporter or the data has changed."""
    suffix = f"-batch{workload.batch}" if workload.batch > 1 else ""
    files = Files(workload, cache / f"{workload.name}{suffix}")
    sources: list[Path] = []
    for name in workload.data:
        sources += [data / name] if workload.is_text else _find_files(workload, data / name)
    settings = (_REVISION, workload.source, workload.batch, workload.shape, workload.counts)
    # The data is hashed apart, since its paths may sort before or after the exporter's.
    key = (*settings, hash_files(sources))
    refresh(files.folder, key, exporter_sources(), lambda: _export(data, files))
    return files


def why_not_downloadable(source: str) -> str | None:
    """Returns None for a model that the Hugging Face hub, or its cache here, has."""
    from huggingface_hub import errors, hf_hub_download

    try:
        hf_hub_download(source, "config.json")
    except (errors.HfHubHTTPError, errors.LocalEntryNotFoundError):
        return f"'{source}' cannot be downloaded"
    return None


def read_batches(path: Path, size: int = 1) -> list[Tensors]:
    """Reads a .npz file as whole batches."""
    stacked = dict(np.load(path))
    starts = range(0, len(next(iter(stacked.values()))) - size + 1, size)
    return [{name: value[i : i + size] for name, value in stacked.items()} for i in starts]


def sample_count(path: Path) -> int:
    """Returns the number of samples in a .npz file, without reading them."""
    with zipfile.ZipFile(path) as archive, archive.open(archive.namelist()[0]) as member:
        np.lib.format.read_magic(member)
        return int(np.lib.format.read_array_header_1_0(member)[0][0])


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
    stamp = folder / _STAMP
    folder.parent.mkdir(parents=True, exist_ok=True)
    with (folder.parent / f".{folder.name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not stamp.exists() or stamp.read_text() != digest.hexdigest():
            progress(f"making {folder}")
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
            fill()
            stamp.write_text(digest.hexdigest())


def cached_file(
    path: Path, settings: object, sources: Iterable[Path], write: Callable[[Path], object]
) -> Path:
    """Refreshes a folder that exists for the sake of one path, and returns that path."""
    refresh(path.parent, settings, sources, lambda: write(path))
    return path


def is_filled(folder: Path) -> bool:
    """Whether `refresh` has filled a folder to the end, from whatever sources."""
    return (folder / _STAMP).exists()


def hash_files(paths: Iterable[Path]) -> str:
    """Returns a digest of the files' contents."""
    return hashlib.sha256(b"".join(path.read_bytes() for path in sorted(paths))).hexdigest()


def _find_files(workload: Workload, folder: Path) -> list[Path]:
    return find_clips(folder) if workload.data == CLIPS else find_images(folder)


def _export(data: Path, files: Files) -> None:
    from qgraph_export.lowering import write_mlir

    workload = files.workload
    model = files.load()
    write_mlir(model.to_mlir(), files.mlir)
    if workload.batch > 1:
        model = files.load(batch=1)
    paths = (files.calibration, files.evaluation)
    for name, count, path in zip(workload.data, workload.counts, paths, strict=True):
        if workload.is_text:
            samples = list(sentence_samples(model, data / name, count))
        elif workload.data == CLIPS:
            samples = list(model.audio_samples(find_clips(data / name)[:count]))
        else:
            samples = list(image_samples_of(model, find_images(data / name)[:count]))
        write_samples(samples[: len(samples) - len(samples) % workload.batch], path)
    timed = read_batches(files.evaluation, workload.batch)[0]
    if workload.is_text:
        # Our attention would skip the padding, which the peers' computes.
        timed["attention_mask"][...] = 1
    write_tensors(timed, files.timed_input)
