"""Writes a model of the catalog as a checkpoint of timm or Transformers."""

import math
from pathlib import Path
from typing import Any

import timm
import torch
import transformers
from safetensors.torch import save_file

from qgraph_export.model import Array

from ..seeded import seeded
from .catalog import Model
from .matrices import Form, Matrix

Shapes = dict[str, tuple[int, ...]]

_ENDS = ("model.embed_tokens.weight", "lm_head.weight")
# Relative to weights that keep their input's magnitude. With more, a deep stack of random layers
# soon gives all tokens one state, and the comparison would no longer tell them apart.
_GAIN = 0.7
# Attention that is spread evenly over a long prompt adds so little that a fault in it would pass.
_SHARPENED = ("q_proj.weight", "k_proj.weight")


def write_checkpoint(model: Model, folder: Path) -> Shapes:
    """Returns the shapes of its tensors."""
    write = _write_timm if model.family == "resnet" else _write_transformers
    return {name: tuple(tensor.shape) for name, tensor in write(model, folder).items()}


def matrices(model: Model, shapes: Shapes) -> list[Matrix]:
    """Returns the weights that come from seeds."""
    return [_matrix(model, name, shape) for name, shape in shapes.items() if len(shape) > 1]


def _matrix(model: Model, name: str, shape: tuple[int, ...]) -> Matrix:
    form: Form = "int8" if model.scheme == "W8A8" else "packed8" if name in _ENDS else "packed4"
    return Matrix(name, shape[0], math.prod(shape[1:]), form)


def _weight(model: Model, name: str, shape: tuple[int, ...]) -> Any:
    matrix = _matrix(model, name, shape)
    gain = 2 * _GAIN if name.endswith(_SHARPENED) else _GAIN
    values: Array = matrix.values(1 if "embed" in name else gain * matrix.columns**-0.5)
    # A quantized convolution has its input channels last.
    return torch.from_numpy(values).reshape(shape[0], *shape[2:], shape[1]).movedim(-1, 1)


def _write_timm(model: Model, folder: Path) -> dict[str, Any]:
    def build() -> Any:
        module = timm.create_model(model.config["architecture"])
        for name, parameter in module.named_parameters():
            if parameter.ndim > 1:
                parameter.data.copy_(_weight(model, name, parameter.shape))
        return module

    module = seeded(build, torch.from_numpy(model.inputs(model.cases[0])["x"][:8]))
    timm.models.save_for_hf(module, folder, safe_serialization=True)
    return dict(module.state_dict())


def _write_transformers(model: Model, folder: Path) -> dict[str, Any]:
    config = transformers.AutoConfig.for_model(**model.config)
    auto = transformers.AutoModelForCausalLM if model.family == "llama" else transformers.AutoModel
    with torch.device("meta"):
        module = auto.from_config(config)
    torch.manual_seed(0)
    tensors = {}
    for name, tensor in module.state_dict().items():
        if tensor.ndim > 1:
            value = _weight(model, name, tensor.shape)
        else:
            value = 0.1 * torch.randn(tensor.shape) + name.endswith("weight")
        tensors[name] = value.half()
    config.architectures = [type(module).__name__]
    config.save_pretrained(folder)
    save_file(tensors, folder / "model.safetensors")
    return tensors
