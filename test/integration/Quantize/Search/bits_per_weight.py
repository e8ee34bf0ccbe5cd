"""Searches under a budget of bits, on models where the best use of them is known."""

import json
import re
from pathlib import Path

import numpy as np

from support.ir import constant, tensor_type
from support.metrics import sqnr
from support.model_builder import write_stack
from support.seeded import normal
from support.tools import compute, quantize, write_recipe


def check_budget() -> None:
    """The search beats 4 bits throughout, and its recipe gives the same model."""
    weights = [normal(256, 128) / 16, normal(128, 128) / 11]
    write_stack(weights, rows=64)
    # The second group of inputs carries most of the energy.
    x = normal(9, 64, 256)
    x[..., 64:128] *= 10
    np.save("x.npy", x[1:])
    x = x[0]
    expected = x @ weights[0] @ weights[1]

    quantize("scheme=W4A16 group-size=64")
    uniform = sqnr(compute(x), expected)
    for algorithms in ("none", "clip,gptq:permute"):
        # 4 bits, an f16 scale and a zero point.
        budget = 4 + 24 / 64
        options = (
            f"calibration=x.npy group-size=64 algorithms={algorithms} bits-per-weight={budget}"
        )
        assert "spent 4." in quantize(f"{options} save-recipe=found.yaml")
        assert sqnr(compute(x), expected) > uniform + 2, algorithms
        lists = re.findall(r"bits (\[.*?\])", Path("out.mlir").read_text())
        widths = sorted(map(json.loads, lists), key=len, reverse=True)
        assert [len(each) for each in widths] == [4, 2] and sum(map(sum, widths)) <= 6 * 4
        assert np.argmax(widths[0]) == (1 if algorithms == "none" else 0), widths
        quantize("calibration=x.npy recipe=found.yaml", output="again.mlir")
        assert np.array_equal(compute(x), compute(x, "again.mlir"))


def check_errors() -> None:
    write_recipe("short.yaml", "scheme: W4A16\nrules: [{name: fc0, group-bits: [4]}]")
    write_recipe("wide.yaml", "scheme: W4A16\nrules: [{name: fc0, group-bits: [4, 9]}]")
    for options, message in [
        ("calibration=x.npy bits-per-weight=2", "cannot be met: the least is 2.188"),
        ("calibration=x.npy bits-per-weight=4 scheme=A8W4", "found no packed weight"),
        ("bits-per-weight=4", "bits-per-weight needs samples"),
        ("recipe=short.yaml", "has 2 group(s), but its group-bits lists 1"),
        ("recipe=wide.yaml", "expected widths from 1 to 8 for 'group-bits', but got '9'"),
    ]:
        assert message in quantize(options, status=1), options


def check_caches() -> None:
    """Eight caches hold the first layer's result, which hardly reaches the output.
    The bits go to the second.
    """
    t = tensor_type((64, 64))
    caches = ", ".join(f"%cache{i}: {t}" for i in range(8))
    updated = ", ".join(f"{t} {{qgraph.aliases = {i + 1}}}" for i in range(8))
    Path("model.mlir").write_text(f"""
      func.func @main(%x: {t}, {caches}) -> ({t}, {updated}) {{
        %a = {constant(normal(64, 64) / 16)}
        %b = {constant(normal(64, 64))}
        %zeros = arith.constant dense<0.0> : {t}
        %h = linalg.matmul ins(%x, %a : {t}, {t}) outs(%zeros : {t}) -> {t} loc("cached")
        %g = linalg.matmul ins(%x, %b : {t}, {t}) outs(%zeros : {t}) -> {t} loc("direct")
        %y = linalg.mul ins(%g, %g : {t}, {t}) outs(%zeros : {t}) -> {t}
        %sum = linalg.add ins(%y, %h : {t}, {t}) outs(%zeros : {t}) -> {t}
        return %sum{", %h" * 8} : {", ".join([t] * 9)}
      }}""")
    np.savez("state.npz", normal(64, 64), *np.zeros((8, 64, 64), "f"))
    options = "calibration=state.npz algorithms=none group-size=64 bits-per-weight=4.375"
    quantize(f"{options} save-recipe=found.yaml")
    found = re.findall(r'name: "(\w+)"\s+group-bits: \[(\d)\]', Path("found.yaml").read_text())
    assert found == [("cached", "2"), ("direct", "6")], found


check_budget()
check_errors()
check_caches()
