"""Builds modules without their weights, and turns a program's weights into arguments."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch._subclasses.fake_tensor import FakeTensorMode, is_fake
from torch.export.graph_signature import InputKind

from .errors import UserError


@contextmanager
def parameters_on_meta() -> Iterator[None]:
    """New modules get parameters without values. Unlike on the meta device, buffers keep theirs."""

    def move(_module: Any, _name: str, parameter: Any) -> Any:
        if parameter.is_meta:
            return parameter
        return torch.nn.Parameter(parameter.to("meta"), parameter.requires_grad)

    with torch.nn.modules.module.register_module_parameter_registration_hook(move):
        yield


def fake_meta_weights(module: Any) -> None:
    """Replaces weights on the meta device with fake ones, which can be traced beside real ones."""
    mode = FakeTensorMode(allow_non_fake_inputs=True)

    def fake(_name: str, weight: Any) -> Any:
        with mode:
            return torch.empty(weight.shape, dtype=weight.dtype)

    _replace_weights(module, lambda weight: weight.is_meta, fake)
    for name, buffer in module.named_buffers():
        if buffer.is_meta:
            raise UserError(f"buffer '{name}' is not persistent, so it needs values")


def seed_weights(module: Any) -> bool:
    """Gives values to the weights that have none, and returns whether there were any."""
    generator = torch.Generator().manual_seed(0)

    def seed(name: str, weight: Any) -> Any:
        shape, dtype = weight.shape, weight.dtype
        if not dtype.is_floating_point:
            return torch.zeros(shape, dtype=dtype)
        values = torch.rand(shape, generator=generator)
        if len(shape) > 1:
            # Whichever axis is summed, the activations keep about their size.
            return values.sub_(0.5).mul_((12 / max(shape[-2:])) ** 0.5).to(dtype)
        # Norms have factors and variances near 1.
        return (values - 0.5 if name.endswith(("bias", "mean")) else values + 0.5).to(dtype)

    return _replace_weights(module, lambda weight: weight.is_meta or is_fake(weight), seed)


def _replace_weights(
    module: Any, is_chosen: Callable[[Any], bool], make: Callable[[str, Any], Any]
) -> bool:
    """Keeps tied weights tied. Returns whether it replaced any."""
    made = {}
    for name, weight in module.state_dict(keep_vars=True).items():
        if isinstance(weight, torch.Tensor) and weight not in made and is_chosen(weight):
            made[weight] = make(name, weight)
            if isinstance(weight, torch.nn.Parameter):
                made[weight] = torch.nn.Parameter(made[weight], False)
    for each in module.modules():
        for table in (each._parameters, each._buffers):
            for name, weight in table.items():
                table[name] = made.get(weight, weight)
    return bool(made)


def read_weights(program: Any) -> list[str]:
    """Returns the paths of the parameters and buffers that a program reads."""
    signature = program.graph_signature
    paths = {**signature.inputs_to_parameters, **signature.inputs_to_buffers}
    nodes = program.graph.find_nodes(op="placeholder")
    return [paths[node.name] for node in nodes if node.name in paths and node.users]


def weights_to_arguments(program: Any) -> list[str]:
    """Moves what the state dict holds behind the inputs, and returns its names.

    A weight that nothing reads is dropped, and tied weights become the first of them.
    """
    signature = program.graph_signature
    nodes = {node.name: node for node in program.graph.find_nodes(op="placeholder")}
    last = list(nodes.values())[-1]
    firsts: dict[int, tuple[str, Any]] = {}
    for spec in list(signature.input_specs):
        if spec.kind == InputKind.PARAMETER or (spec.kind == InputKind.BUFFER and spec.persistent):
            # The importer makes a constant of each placeholder that the signature calls a weight.
            signature.input_specs.remove(spec)
            node = nodes[spec.arg.name]
            _, first = firsts.setdefault(id(program.state_dict[spec.target]), (spec.target, node))
            if first is not node:
                node.replace_all_uses_with(first)
                program.graph.erase_node(node)
    names = []
    for name, node in firsts.values():
        if node.users:
            names.append(name)
            last.append(node)
            last = node
        else:
            program.graph.erase_node(node)
    return names
