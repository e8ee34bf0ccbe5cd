"""A user's own module, built by a function in a Python file."""

import importlib.util
import inspect
import sys
import traceback
from collections.abc import Mapping
from importlib.machinery import SourceFileLoader
from pathlib import Path
from typing import Any

import torch

from ..errors import UserError, summarize
from ..model import Model, Tensors
from ..reads import recording_reads
from ..shapes import Input, InputOptions
from ..torch_model import TorchModel, describe_tensor, to_numpy


class _FactoryModel(TorchModel):
    """Prefers the factory's example inputs, whose values may matter, to random ones."""

    def __init__(
        self, module: Any, inputs: list[Input], examples: Mapping[str, Any], *, by_keyword: bool
    ) -> None:
        super().__init__(module, inputs, by_keyword=by_keyword)
        self._examples = examples

    def example(self) -> Tensors:
        tensors = super().example()
        for name, example in self._examples.items():
            if example.shape == tensors[name].shape:
                tensors[name] = to_numpy(example).astype(tensors[name].dtype)
        return tensors


def load_factory(script: Path, function: str, options: InputOptions) -> Model:
    """Calls `function()`, which returns a module, or a module and its example inputs."""
    with recording_reads() as sources:
        made = _call_factory(script, function)
    examples: Any
    module, examples = made if isinstance(made, tuple) and len(made) == 2 else (made, ())
    if not isinstance(module, torch.nn.Module):
        raise UserError(
            f"{script}:{function} returned {type(module).__name__}; "
            "expected a torch.nn.Module, or a module and its example inputs"
        )
    by_keyword = isinstance(examples, Mapping)
    if not by_keyword:
        tensors = examples if isinstance(examples, list | tuple) else [examples]
        names = _argument_names(module, len(tensors) or len(options.shapes))
        if len(tensors) > len(names):
            raise UserError(f"{len(tensors)} examples given, but forward takes {len(names)}")
        examples = dict(zip(names, tensors, strict=False))
    else:
        names = list(examples)
    defaults = [describe_tensor(n, examples[n]) if n in examples else Input(n, None) for n in names]
    model = _FactoryModel(module, options.apply(defaults), examples, by_keyword=by_keyword)
    model.sources = sources
    return model


def _call_factory(script: Path, function: str) -> Any:
    path = script.resolve()
    loader = SourceFileLoader("_qgraph_factory", str(path))
    spec = importlib.util.spec_from_loader(loader.name, loader)
    assert spec is not None
    module = sys.modules[loader.name] = importlib.util.module_from_spec(spec)
    # As under `python FILE`, the file can import its neighbours.
    sys.path.insert(0, str(path.parent))
    # Weights that the factory leaves random are then the same in every export.
    torch.manual_seed(0)
    try:
        loader.exec_module(module)
        factory = getattr(module, function, None)
        if callable(factory):
            return factory()
    except Exception as error:
        frames = [f for f in traceback.extract_tb(error.__traceback__) if f.filename == str(path)]
        place = f"{script}:{frames[-1].lineno}" if frames else str(script)
        raise UserError(f"{place}: {type(error).__name__}: {summarize(error)}") from error
    raise UserError(f"'{script}' has no function or class '{function}'")


def _argument_names(module: Any, given: int) -> list[str]:
    """Names `given` positional arguments of `forward`, and any further required ones."""
    parameters = list(inspect.signature(module.forward).parameters.values())
    positional = [p for p in parameters if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD)]
    required = sum(p.default is p.empty for p in positional)
    names = [p.name for p in positional[: max(given, required)]]
    if any(p.kind == p.VAR_POSITIONAL for p in parameters):
        names += [f"input{index}" for index in range(len(names), max(given, 1))]
    return names
