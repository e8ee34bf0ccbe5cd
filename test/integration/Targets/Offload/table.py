"""Prints the table of docs/guide/targets.md, from what the registries of quant-opt answer."""

import re
from pathlib import Path

from support.tools import attempt, run

INPUTS = Path(__file__).parents[3] / "Targets/Offload/Inputs"
LAYERS, EXPERTS = INPUTS / "layers.mlir", INPUTS / "experts.mlir"
# The layers that stand for each kind.
COLUMNS = {"linear": "linear", "conv2d": "conv2d", "depthwise": "conv2d", "moe_0": "moe"}


def annotate(model, options):
    return attempt("quant-opt", model, "--quant-prepare", f"--quant-annotate={options}").stderr


def describe(scheme, kinds, target):
    errors = "".join(annotate(m, f"scheme={scheme} target={target}") for m in (LAYERS, EXPERTS))
    rejected = re.findall(r"cannot run '(\w+)'", errors)
    assert errors.count("error:") == len(rejected), errors
    accepted = [name for name, kind in COLUMNS.items() if kind in kinds and name not in rejected]
    return ", ".join(accepted).replace("moe_0", "moe") or "none"


targets = re.search("known targets are (.*)", annotate(LAYERS, "target=?"))[1].split(", ")
print("| Scheme |", " | ".join(f"`{target}`" for target in targets), "|")
print("|---" * (len(targets) + 1) + "|")
for line in run("quant-opt", LAYERS, "--quant-list-schemes", "-o", "/dev/null").splitlines():
    scheme, *kinds = line.split()
    if scheme != "FLOAT":
        print(f"| `{scheme}` |", " | ".join(describe(scheme, kinds, t) for t in targets), "|")
