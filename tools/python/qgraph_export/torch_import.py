"""Imports a `torch.export` program into MLIR, with module paths as locations."""

from collections.abc import Callable, Collection, Sequence
from typing import Any

import torch
from torch.export.graph_signature import InputKind, OutputKind
from torch_mlir import ir
from torch_mlir.extras.fx_importer import FxImporter

from .cache_ops import lower_cache_operators
from .errors import UserError, explained, list_few
from .folding import hide_constants
from .loop_ops import lower_loop_operators
from .lowering import lower_safely, lower_to_linalg, new_context
from .signature import Signature
from .size_ops import lower_size_operators, mark_size_operators
from .unsigned import compute_in_signed, unsigned_positions
from .unsupported import list_unsupported, never_lowers
from .weights import read_weights, weights_to_arguments

# What torch.export records for the size queries that it adds itself.
_NO_MODULE = "_empty_nn_module_stack_from_metadata_hook"


def import_program(
    program: Any,
    arguments: Sequence[str],
    results: Sequence[str | None],
    root: str = "",
    *,
    name_weights: Callable[[Sequence[str]], list[str]] | None = None,
    missing: Collection[str] = (),
) -> Any:
    """Returns a decomposed program in linalg on tensors, with layers named from module `root`.

    With `name_weights`, the weights are further arguments, whose names it makes from their paths.
    The program must read none of the `missing` weights.
    """
    for output in program.graph_signature.output_specs:
        if output.kind not in (OutputKind.USER_OUTPUT, OutputKind.TOKEN):
            given = dict(zip(program.graph_signature.user_inputs, arguments, strict=False))
            name = given.get(output.target) or relative_path(str(output.target), root)
            raise UserError(f"the model changes '{name}' in place, so it has no pure form")
    read = {relative_path(name, root) for name in read_weights(program)}
    if lacking := read.intersection(missing):
        raise UserError(
            f"the checkpoint lacks weights that the model reads: {list_few(lacking)}; to take them "
            "from another, give --weights-as-arguments and bind with partial=true"
        )
    weights = []
    if name_weights:
        paths = weights_to_arguments(program)
        weights = name_weights([relative_path(path, root) for path in paths])
    _expose_transient_buffers(program)
    specs = program.graph_signature.input_specs
    weight_nodes = {spec.arg.name for spec in specs if spec.kind != InputKind.USER_INPUT}
    inputs = [n for n in program.graph.find_nodes(op="placeholder") if n.name not in weight_nodes]
    outputs = list(program.graph.output_node().args[0])
    signature = Signature(
        [*arguments, *weights], results, unsigned_positions(inputs), unsigned_positions(outputs)
    )
    with explained("decompose the model's operators"):
        compute_in_signed(program)
        mark_size_operators(program.graph)
    _copy_listed_constants(program, weight_nodes)

    module = _lower(program, root)
    signature.apply(module)
    if weights:
        entry = ir.SymbolTable(module.operation)["main"]
        names = [ir.StringAttr.get(name, module.context) for name in weights]
        entry.attributes["qgraph.weights"] = ir.ArrayAttr.get(names, module.context)
    return module


def _lower(program: Any, root: str) -> Any:
    # Importing puts the weights in place of their nodes.
    graph = torch.fx.Graph()
    graph.output(graph.graph_copy(program.graph, {}))
    try:
        if any(map(never_lowers, graph.nodes)):
            raise UserError("the model indexes with a mask")
        with explained("import the model into MLIR"):
            module = _import(root, lambda importer: importer.import_frozen_program(program))
        return lower_safely(module, lower_to_linalg)
    except UserError as error:

        def lower_alone(part: Any) -> None:
            lower_to_linalg(_import(root, lambda each: each.import_stateless_graph(part)))

        if listed := list_unsupported(graph, lower_alone, lambda node: layer_name(node, root)):
            raise UserError(f"the model has unsupported operators: {listed}") from error
        raise


def _import(root: str, read: Callable[[Any], Any]) -> Any:
    """`read` has an importer make a function."""
    context = new_context()
    importer = FxImporter(context=context)
    # The importer's only hook for locations is this private one; its version is pinned.
    importer._cc.__class__ = _with_layer_locations(type(importer._cc), root)
    function = read(importer)
    # As in torch.export, a dynamic axis is never a broadcast one, which spares run-time selects.
    function.attributes["torch.assume_strict_symbolic_shapes"] = ir.UnitAttr.get(context)
    hide_constants(function)
    lower_cache_operators(function)
    lower_loop_operators(function)
    lower_size_operators(function)
    return importer.module


def _with_layer_locations(cache_class: type, root: str) -> type:
    def get_node_location(cache: Any, node: Any) -> Any:
        return ir.Location.name(layer_name(node, root), context=cache._c)

    members = {"__slots__": (), "get_node_location": get_node_location}
    return type("LayerLocations", (cache_class,), members)


def layer_name(node: Any, root: str) -> str:
    """Returns the innermost module's path; a call in the top module keeps its own name."""
    if node.op == "placeholder":
        return "main"
    stack = list((node.meta.get("nn_module_stack") or {}).values())
    path = relative_path(stack[-1][0], root) if stack else ""
    if path and path != _NO_MODULE:
        return path
    origin = node.meta.get("from_node")
    return str(origin[0].name if origin else node.name)


def relative_path(path: str, root: str) -> str:
    """Returns a module's path from `root`, which is empty for that one and those around it."""
    return "" if f"{root}.".startswith(f"{path}.") else path.removeprefix(f"{root}.")


def _expose_transient_buffers(program: Any) -> None:
    """Puts non-persistent buffers in the state dict, the only place where the importer looks."""
    for spec in program.graph_signature.input_specs:
        if spec.kind == InputKind.BUFFER and not spec.persistent:
            program.state_dict[spec.target] = program.constants[spec.target]


def _copy_listed_constants(program: Any, constants: Collection[str]) -> None:
    """The importer takes no constant in a list, as in `table[buffer]` or `cat([weight, x])`.

    It does take a copy, which then folds away.
    """
    graph = program.graph
    for node in [each for each in graph.nodes if each.op == "call_function"]:
        listed = [item for each in node.args if isinstance(each, list | tuple) for item in each]
        for operand in node.all_input_nodes:
            if operand.name in constants and operand in listed:
                with graph.inserting_before(node):
                    copy = graph.call_function(torch.ops.aten.clone.default, (operand,))
                copy.meta = {**node.meta, "val": operand.meta["val"]}
                copy.meta.pop("tensor_meta", None)
                node.replace_input_with(operand, copy)
