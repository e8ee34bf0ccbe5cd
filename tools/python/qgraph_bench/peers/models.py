"""Quantizes a workload with each peer, as its documentation advises, and caches the model."""

import sys
from collections.abc import Callable
from contextlib import redirect_stdout
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

from ..artifacts import Files, read_batches
from ..processes import Command, peer_command, run
from .ort.settings import Setting

# Part of each fingerprint: raise it when a change here or in ort/quantize.py alters the models.
_REVISION = 1


@dataclass(frozen=True)
class PeerModel:
    """A quantized model, in a folder of its own."""

    path: Path
    # The module that runs it, with the options of runner.py.
    runner: str
    # Whether it avoids the kernels that saturate without VNNI. OpenVINO's runner cannot.
    is_exact: bool = False

    @property
    def command(self) -> Command:
        """What runs the model, as `quant-run MODEL` runs one of ours."""
        return [*peer_command(self.runner), self.path, *["--exact"] * self.is_exact]


def ort_model(files: Files, setting: Setting, *, fused: bool = False) -> PeerModel:
    """Quantizes PyTorch's export with ONNX Runtime, or else the export that it has fused."""

    def write(path: Path) -> None:
        source = files.fused_onnx if fused else files.onnx
        samples = [] if setting.is_dynamic else [files.calibration]
        batch = f"--batch={files.workload.batch}"
        run([*peer_command("ort.quantize"), source, path, setting.name, *samples, batch])

    folder = f"ort-{setting.name}{'-fused' * fused}"
    return PeerModel(_cached(files, f"{folder}/model.onnx", "onnxruntime", write), "ort.run")


def openvino_model(files: Files) -> PeerModel:
    """Quantizes with NNCF's defaults, which include SmoothQuant for a transformer."""

    def write(path: Path) -> None:
        import nncf
        import openvino

        samples = read_batches(files.calibration, files.workload.batch)
        model = nncf.quantize(
            openvino.convert_model(files.onnx),
            nncf.Dataset(samples),
            subset_size=len(samples),
            model_type=nncf.ModelType.TRANSFORMER if files.workload.is_transformer else None,
        )
        openvino.save_model(model, path, compress_to_fp16=False)

    return PeerModel(_cached(files, "nncf/model.xml", "nncf", write), "openvino")


def torchao_model(files: Files) -> PeerModel:
    """Quantizes with PT2E and the default configuration of X86InductorQuantizer."""

    def write(path: Path) -> None:
        import torch
        from torchao.quantization.pt2e.quantize_pt2e import convert_pt2e, prepare_pt2e
        from torchao.quantization.pt2e.quantizer import x86_inductor_quantizer as x86

        from qgraph_export.torch_model import TorchModel

        source = files.load()
        assert isinstance(source, TorchModel)
        batches = read_batches(files.calibration, files.workload.batch)
        samples = [tuple(map(torch.from_numpy, each.values())) for each in batches]
        quantizer = x86.X86InductorQuantizer()
        quantizer.set_global(x86.get_default_x86_inductor_quantization_config())
        with torch.no_grad():
            model = prepare_pt2e(torch.export.export(source.module, samples[0]).module(), quantizer)
            for sample in samples:
                model(*sample)
            torch.export.save(torch.export.export(convert_pt2e(model), samples[0]), path)

    return PeerModel(_cached(files, "torchao/model.pt2", "torchao", write), "torchao")


def _cached(files: Files, name: str, package: str, write: Callable[[Path], None]) -> Path:
    # NNCF draws its progress on the stream that the report goes to.
    with redirect_stdout(sys.stderr):
        return files.derive(name, (_REVISION, version(package)), write)
