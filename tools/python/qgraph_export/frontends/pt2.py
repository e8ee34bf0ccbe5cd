"""A program saved by `torch.export.save`."""

import functools
import zipfile
from pathlib import Path
from typing import Any

import torch
import torch.ao.quantization.fx._decomposed  # Defines the operators of PT2E's converted models.
from torch.utils import _pytree as pytree

from ..errors import UserError, explained
from ..model import Model
from ..shapes import InputOptions
from ..torch_layers import ProgramLayers
from ..torch_model import LayersOf, TorchModel, describe_tensor, flatten_results


class _Program(torch.nn.Module):
    """Calls an exported program with flat arguments."""

    def __init__(self, program: Any) -> None:
        super().__init__()
        self._spec = program.call_spec.in_spec
        self.unlifted = functools.cache(program.module)

    def forward(self, *tensors: Any) -> Any:
        arguments, keywords = pytree.tree_unflatten(tensors, self._spec)
        return self.unlifted()(*arguments, **keywords)


class Pt2Model(TorchModel):
    """An exported program. Its shapes were decided when it was traced."""

    root = ""

    def __init__(self, path: Path, options: InputOptions) -> None:
        if not zipfile.is_zipfile(path):
            raise UserError(f"'{path}' is not a whole archive from torch.export.save")
        with explained(f"load '{path}'"), path.open("rb") as stream:
            self._program = torch.export.load(stream)
        _forget_derived_ranges(self._program)
        values = {node.name: node.meta.get("val") for node in self._program.graph.nodes}
        names = self._program.graph_signature.user_inputs
        if not all(name in values for name in names):
            raise UserError(f"'{path}' has inputs that are not tensors")
        traced = [describe_tensor(name, values[name]) for name in names]
        inputs = options.choose_sizes(traced, f"'{path}' was traced for")
        super().__init__(_Program(self._program), inputs)

    def trace(self, *, weights_as_arguments: bool) -> tuple[Any, list[str | None]]:
        """Returns the program as it was traced."""
        spec = self._program.call_spec.out_spec
        nested = pytree.tree_unflatten([torch.empty(0)] * spec.num_leaves, spec)
        return self._program, [name for name, _ in flatten_results(nested)]

    def state(self) -> dict[str, Any]:
        """Returns the program's own."""
        return dict(self._program.state_dict)

    def one_block(self) -> None:
        """A program has no blocks."""

    def layers(self) -> Model:
        """Returns the values of the program's nodes."""
        return LayersOf(self, ProgramLayers(self.module.inner.unlifted()))


def _forget_derived_ranges(program: Any) -> None:
    """Loading files a size such as `2 * half` among the symbols, where decomposing trips on it."""
    for node in program.graph.find_nodes(op="placeholder"):
        if isinstance(node.meta.get("val"), torch.Tensor):
            ranges = getattr(node.meta["val"].fake_mode.shape_env, "var_to_range", {})
            for key in [key for key in ranges if not key.is_Symbol]:
                del ranges[key]
