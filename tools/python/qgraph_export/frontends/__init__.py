"""Picks the front end for a model. Each is imported only when needed, as imports are slow."""

import json
from pathlib import Path
from typing import Any

from ..errors import UserError, explained
from ..model import Model, ModelOptions
from ..shapes import InputOptions

_FORMS = "a timm or Hugging Face name or folder, a .pt2, .onnx or .mlir file, or FILE.py:FACTORY"
_FILE_SUFFIXES = (".pt", ".pth", ".safetensors")


def load_model(source: str, options: InputOptions, settings: ModelOptions | None = None) -> Model:
    """Loads the model that the command line names."""
    settings = settings or ModelOptions()
    model = _load(source, options, settings)
    if settings.cache_capacity and not model.initial_state():
        raise UserError("--kv-cache needs the name or folder of a Transformers model")
    if settings.encoder_only and not model.is_encoder_only:
        raise UserError("--encoder needs a Transformers model with an encoder and a decoder")
    return model


def _load(source: str, options: InputOptions, settings: ModelOptions) -> Model:
    script, _, function = source.rpartition(":")
    if script.lower().endswith(".py"):
        from .factory import load_factory

        return load_factory(_existing_file(Path(script)), function, options)
    path = Path(source)
    suffix = path.suffix.lower()
    if path.is_dir():
        return _load_pretrained(source, options, settings)
    if suffix == ".py":
        raise UserError(f"name the function that builds the model, as in {source}:build")
    if suffix == ".onnx":
        from .onnx_file import load_onnx

        return load_onnx(_existing_file(path), options)
    if suffix == ".pt2":
        from .pt2 import Pt2Model

        return Pt2Model(_existing_file(path), options)
    if suffix in (".mlir", ".mlirbc"):
        from .mlir_file import load_mlir

        return load_mlir(_existing_file(path), options)
    if path.exists() or suffix in _FILE_SUFFIXES:
        raise UserError(f"cannot export '{source}': expected {_FORMS}")
    if source.startswith(("/", ".", "~")) or source.endswith("/") or source.count("/") > 1:
        raise UserError(f"there is no folder '{source}'")
    return _load_pretrained(source, options, settings)


def _existing_file(path: Path) -> Path:
    if not path.is_file():
        raise UserError(f"there is no file '{path}'")
    return path


def _load_pretrained(source: str, options: InputOptions, settings: ModelOptions) -> Model:
    is_folder = Path(source).is_dir()
    if not is_folder and "/" not in source:
        from .timm_model import TimmModel, is_timm_name

        if is_timm_name(source):
            return TimmModel(source, options)
    config = _read_config(source, is_folder)
    if "model_type" in config:
        from .transformers_loader import load_transformers

        return load_transformers(source, options, settings)
    if "architecture" in config:
        from .timm_model import TimmModel

        return TimmModel(f"{'local-dir' if is_folder else 'hf-hub'}:{source}", options)
    raise UserError(f"the config.json of '{source}' is neither timm's nor Transformers'")


def _read_config(source: str, is_folder: bool) -> Any:
    if is_folder:
        path = _existing_file(Path(source) / "config.json")
    else:
        from huggingface_hub import hf_hub_download

        with explained(f"find '{source}' on disk or on the Hugging Face hub"):
            path = Path(hf_hub_download(source, "config.json"))
    with explained(f"read '{path}'"):
        return json.loads(path.read_bytes())
