"""The float models that ONNX Runtime and OpenVINO start from."""

from pathlib import Path

from qgraph_export.errors import UserError, explained
from qgraph_export.model import Model, Tensors

OPSET = 17


def export_onnx(model: Model, sample: Tensors, path: Path) -> None:
    """Writes a PyTorch model as ONNX, traced on one sample."""
    import torch

    from qgraph_export.torch_model import TorchModel

    assert isinstance(model, TorchModel)
    torch.onnx.export(
        model.module,
        tuple(map(torch.tensor, sample.values())),
        path,
        input_names=list(sample),
        output_names=list(model.run(sample)),
        opset_version=OPSET,
        dynamo=False,
    )


def fetch_and_fuse(repository: str, name: str, path: Path) -> None:
    """Writes a published transformer as ONNX Runtime's optimizer leaves it."""
    from huggingface_hub import hf_hub_download
    from onnxruntime.transformers.optimizer import optimize_model

    with explained(f"download '{repository}'"):
        source = hf_hub_download(repository, name)
    fused = optimize_model(source, model_type="bert")
    if not fused.is_fully_optimized():
        raise UserError(f"ONNX Runtime did not fuse '{repository}', so it would be timed unfairly")
    fused.save_model_to_file(str(path))
