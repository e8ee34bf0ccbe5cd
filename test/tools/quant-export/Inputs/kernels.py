"""Quantizes and runs each NAME.mlir of the working folder, and prints its QGraph ops in order.

NAME.in.npz holds the samples, and NAME.out.npz the results of the model's own framework.
"""

import argparse
import re
from pathlib import Path

import numpy as np

from qgraph_bench.metrics import sqnr
from qgraph_bench.processes import run

# A kernel on floats, and a product that is no kernel, get a name that no test expects.
OPERATION = re.compile(
    r"= (?:qgraph\.(?P<cast>\w+)|qkernel\.(?P<kernel>\w+) .*: \(?tensor<[\d?x]*(?P<type>\w+)>"
    r"|linalg\.(?P<product>\w*(?:conv_|matmul)\w*))"
)


def describe(match: re.Match[str]) -> str:
    if match["kernel"]:
        return match["kernel"] if match["type"] == "i8" else f"{match['kernel']}.{match['type']}"
    return match["cast"] or f"linalg.{match['product']}"


def require_sqnr(model: Path, name: str, least: float) -> None:
    run(["quant-run", model, f"--input={name}.in.npz", "--output=actual.npz", "--threads=1"])
    actual, expected = np.load("actual.npz"), np.load(f"{name}.out.npz")
    for key in expected:
        assert actual[key].shape == expected[key].shape, (model, actual[key].shape)
        figure = sqnr(actual[key], expected[key])
        assert figure >= least, f"{model} has {figure:.1f} dB"


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--exported", type=float, required=True, help="the least SQNR as exported")
parser.add_argument("--quantized", type=float, required=True, help="the least SQNR on the kernels")
parser.add_argument("--calibrate", action="store_true")
options = parser.parse_args()
for exported in sorted(Path().glob("*.mlir")):
    name, quantized = exported.stem, exported.with_suffix(".mlirbc")
    require_sqnr(exported, name, options.exported)
    flags = ["--quantize"]
    if options.calibrate:
        # The ops that are printed are those of the last.
        flags = [f"--quantize=calibration={name}.in.npz {more}" for more in ("", "algorithms=none")]
    checked = None
    for flag in flags:
        run(["quant-opt", exported, flag, "--emit-bytecode", "-o", quantized])
        if quantized.read_bytes() != checked:
            require_sqnr(quantized, name, options.quantized)
            checked = quantized.read_bytes()
    fused = run(["quant-opt", quantized, "--quant-fuse"])
    print(f"{name}:", *map(describe, OPERATION.finditer(fused)), flush=True)
