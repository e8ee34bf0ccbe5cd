"""Checks how `bench accuracy` counts multiply-adds and edges, on graphs worked out by hand."""

import shutil
import sys
from pathlib import Path

from qgraph_bench.accuracy.coverage import Coverage, Kind, Node, measure
from qgraph_bench.accuracy.graph_readers import read_mlir
from qgraph_bench.compiler import Compiler

# Only the first product has two 8-bit factors: the second's input is scaled after it is rounded.
assert measure(
    [
        Node("ids", Kind.INTEGER_INPUT),
        Node("x", Kind.GATHER, ["table", "ids"]),
        Node("rounded", Kind.ROUND, ["x"]),
        Node("reshaped", Kind.LAYOUT, ["rounded"]),
        Node("weight", Kind.ROUND),
        Node("product", Kind.LINEAR, ["reshaped", "weight"], 30),
        Node("biased", Kind.ADD, ["product", "bias"]),
        Node("masked", Kind.ADD, ["biased", "ids"]),
        Node("erf", Kind.GELU, ["masked"]),
        Node("gelu", Kind.OTHER, ["masked", "erf"]),
        Node("again", Kind.ROUND, ["gelu"]),
        Node("scaled", Kind.OTHER, ["again"]),
        Node("scores", Kind.LINEAR, ["scaled", "rounded"], 10),
        Node("residual", Kind.ADD, ["scores", "x"]),
        Node(None, Kind.OUTPUT, ["residual"]),
    ]
) == Coverage(
    40,
    0.75,
    {"embedding → linear": 1, "GELU → attention product": 1, "embedding → attention product": 1},
)

compiler = Compiler(Path(shutil.which("quant-opt")).parent)
original, quantized = (measure(read_mlir(compiler, Path(name))) for name in sys.argv[1:])
assert (original.int8_share, original.rounded_edges) == (0, {})
assert (quantized.int8_share, quantized.multiply_adds) == (1, original.multiply_adds)
assert quantized.rounded_edges["input → convolution"] == 1
