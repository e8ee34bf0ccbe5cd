"""A program saved by `torch.export.save`."""

import zipfile
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
import torch.ao.quantization.fx._decomposed  # Defines the operators of PT2E's converted models.
from torch.utils import _pytree as pytree

from ..errors import UserError, explained
from ..model import Model, Tensors
from ..shapes import InputOptions
from ..torch_import import import_program
from ..torch_model import describe_tensor, flatten_results, results_to_numpy, to_torch


class Pt2Model(Model):
    """An exported program. Its shapes were decided when it was traced."""

    def __init__(self, path: Path, options: InputOptions) -> None:
        if not zipfile.is_zipfile(path):
            raise UserError(f"'{path}' is not a whole archive from torch.export.save")
        with explained(f"load '{path}'"), path.open("rb") as stream:
            self._program = torch.export.load(stream)
        values = {node.name: node.meta.get("val") for node in self._program.graph.nodes}
        names = self._program.graph_signature.user_inputs
        if not all(name in values for name in names):
            raise UserError(f"'{path}' has inputs that are not tensors")
        traced = [describe_tensor(name, values[name]) for name in names]
        # A shape can only choose the size of samples along the axes that are dynamic already.
        inputs = InputOptions(options.shapes).apply(traced)
        for old, new in zip(traced, inputs, strict=True):
            changed = {axis for axis, size in enumerate(old.sizes) if size != new.sizes[axis]}
            if options.dynamic or changed - old.dynamic or old.dtype != new.dtype:
                raise UserError(f"'{path}' was traced for {old}; export it again to change that")
        super().__init__(
            [replace(new, dynamic=old.dynamic) for old, new in zip(traced, inputs, strict=True)]
        )

    def run(self, tensors: Tensors) -> Tensors:
        """Runs the program in PyTorch."""
        leaves = [to_torch(tensors[each.name]) for each in self.inputs]
        arguments, keywords = pytree.tree_unflatten(leaves, self._program.call_spec.in_spec)
        with explained("run the program"), torch.no_grad():
            return results_to_numpy(self._program.module()(*arguments, **keywords))

    def to_mlir(self, *, weights_as_arguments: bool = False) -> Any:
        """Lowers the program as it was traced."""
        spec = self._program.call_spec.out_spec
        nested = pytree.tree_unflatten([torch.empty(0)] * spec.num_leaves, spec)
        results = [name for name, _ in flatten_results(nested)]
        names = [each.name for each in self.inputs]
        return import_program(
            self._program, names, results, name_weights=list if weights_as_arguments else None
        )
