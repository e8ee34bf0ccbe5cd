"""Checks a graph whose weights are arguments, by binding weights to it."""

from pathlib import Path

from ..errors import UserError
from ..lowering import mlir_text
from ..model import Model
from . import check_export
from .runner import run_tool

# Binding and running take about a minute and 10 GB for each billion weights.
_MOST_WEIGHTS = 200_000_000
_MOST_WEIGHTS_IN_A_BLOCK = 600_000_000


def check_graph(model: Model, path: Path) -> list[str]:
    """Checks the IR in `path`, or that of one block if it is too large, and says which."""
    what, count = "the graph", model.count_weights()
    if b"qgraph.weights" not in path.read_bytes():
        return check_export(model, path)
    if count > _MOST_WEIGHTS:
        block = model.one_block()
        if block is not None and block.count_weights() <= _MOST_WEIGHTS_IN_A_BLOCK:
            what, model, path = "a graph of one block", block, path.with_name("block.mlir")
            path.write_bytes(mlir_text(model.to_mlir(weights_as_arguments=True)))
        elif count > _MOST_WEIGHTS_IN_A_BLOCK:
            return [f"note: the graph is unchecked: {count:,} weights are too many to run"]
    weights, bound = path.with_name("weights.safetensors"), path.with_name("bound.mlirbc")
    whose = "seeded" if model.write_weights(weights) else "its own"
    # A pass option cannot hold every path, so the tool works in the folder.
    words = [path.name, f"--quant-bind-weights=path={weights.name}", "--emit-bytecode"]
    if error := run_tool("quant-opt", *words, "-o", bound.name, folder=path.parent).error:
        raise UserError(f"the export does not take its own weights: {error}")
    return check_export(model, bound, f" ({what}, with {whose} weights)")
