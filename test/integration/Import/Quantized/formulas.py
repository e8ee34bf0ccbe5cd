"""Writes chains of elementwise steps as MLIR, in the ways that front ends do.

Checks what --quant-prepare makes of each chain, and that the results stay those
of stock MLIR on the original.
"""

import re
from pathlib import Path

import numpy as np

from support.ir import constant, tensor_type
from support.metrics import assert_close
from support.tools import run, run_ours
from support.upstream import run_upstream

SHAPE = (3, 40)
CHANNELS = {
    "S": ("f32", [0.25, 0.03, 0.11]),
    "Z": ("f32", [3.0, -8.0, 0.0]),
    "I": ("i32", [3, -8, 0]),
    "H": ("i16", [3, -8, 0]),
}
INT8 = "maximumf -128.0, minimumf 127.0"
# Quantized by another formula, so that a chain can start from integers.
CODES = "mulf 40.0, fptosi i32, trunci i8"

# Each chain, and the qgraph ops that must stand for it. No rounding may remain.
RAISED = {
    "onnx": (
        f"divf 0.03, roundeven, addf 5.0, {INT8}, fptosi i8,"
        "extsi i32, subi 5, sitofp f32, mulf 0.03",
        r"quantize .* to \[-128, 127\] \{divide\}.*\n.*dequantize",
    ),
    "unsigned": (
        "divf 0.03, roundeven, addf 130.0, minimumf 255.0, maximumf 0.0, fptoui i8,"
        "extui i64, subi 130, sitofp f32, mulf 0.03",
        r"to \[0, 255\].*\n.*is_unsigned",
    ),
    "tosa": (
        f"mulf 20.0, addf 4.0, roundeven, {INT8}, fptosi i8, sitofp f32, subf 4.0, mulf 0.05",
        r"quantize %\w+, (%\w+), (%\w+) to \[-128, 127\] :.*\n.*dequantize %\w+, \1, \2",
    ),
    "integer_clamp": (
        "divf 0.03, round, fptosi i32, addi -7, maxsi -127, minsi 127, trunci i8,"
        "sitofp f32, addf 7.0, mulf 0.03",
        r"to \[-127, 127\] ties away",
    ),
    "selects": (
        "divf 0.03, below -100.0, above 90.0, roundeven, addf 1.0, fptosi i8, sitofp f32",
        r"to \[-99, 91\]",
    ),
    "sixteen": (
        "divf 1.0e-4, roundeven, maximumf -32768.0, minimumf 32767.0, fptosi i16,"
        "sitofp f32, mulf 1.0e-4",
        r"to \[-32768, 32767\].*xi16>\n.*dequantize",
    ),
    "channels": (
        f"divf S, roundeven, addf Z, {INT8}, fptosi i8, extsi i32, subi I, sitofp f32, mulf S",
        r"quantize .* axes \[0\].*\n.*dequantize .* axes \[0\]",
    ),
    "narrow_sum": (f"{CODES}, extsi i16, subi H, sitofp f32, mulf S", r"dequantize .*xi8>"),
    "fake": (
        "divf 0.03, roundeven, addf 9.0, below 0.0, above 255.0, subf 9.0, mulf 0.03",
        r"to \[0, 255\] \{divide\}.*\n.*is_unsigned",
    ),
    "fake_channels": (f"divf S, roundeven, addf Z, {INT8}, subf Z, mulf S", r"axes \[0\]"),
    "fake_folded": (
        "mulf 32.0, roundeven, maximumf -200.0, minimumf 55.0, mulf 0.03125",
        r"to \[-128, 127\] :",
    ),
    "among_others": (
        "absf, divf 0.03, roundeven, maximumf 0.0, minimumf 15.0, mulf 0.03, addf 0.5,"
        f"divf 0.07, roundeven, {INT8}, mulf 0.07, negf",
        r"(?s)absf.*to \[0, 15\].*addf.*to \[-128, 127\].*negf",
    ),
}

# Chains that look alike, and must stay as they are.
MISSES = {
    "floor": f"divf 0.03, floor, {INT8}, fptosi i8, sitofp f32",
    "truncates": f"divf 0.03, {INT8}, fptosi i8, sitofp f32",
    "wraps": "divf 0.003, roundeven, fptosi i32, trunci i8, sitofp f32",
    "too_wide": "divf 0.003, roundeven, maximumf -300.0, minimumf 300.0, fptosi i32,"
    "trunci i8, sitofp f32",
    "one_sided": "divf 0.03, roundeven, maximumf -128.0, mulf 0.03",
    "half_shift": f"divf 0.03, addf 0.5, roundeven, {INT8}, fptosi i8, sitofp f32",
    "half_bound": "divf 0.03, roundeven, maximumf -9.5, minimumf 9.0, mulf 0.03",
    "negative": f"divf -0.03, roundeven, {INT8}, mulf -0.03",
    "no_zero": "divf 0.03, roundeven, maximumf 3.0, minimumf 90.0, mulf 0.03",
    "other_scale": f"divf 0.03, roundeven, {INT8}, mulf 0.04",
    "other_shift": f"divf 0.03, roundeven, addf 3.0, {INT8}, subf 4.0, mulf 0.03",
    "not_a_reciprocal": f"mulf 1.9999999, roundeven, {INT8}, fptosi i8, sitofp f32",
    "far_zero_point": f"roundeven, {CODES}, sitofp f32, subf 200.0, mulf 0.03",
    "counts": "roundeven, fptosi i32, sitofp f32, mulf 0.03",
    "pixels": f"{CODES}, uitofp f32, mulf 0.003921569",
}


def write_step(step, value, element, name):
    """The lines that compute `name`, and its type."""
    op, _, operand = step.strip().partition(" ")
    if re.fullmatch(r"[if]\d+", operand):
        return [f"{name} = arith.{op} {value} : {element} to {operand}"], operand
    if not operand:
        return [f"{name} = {'arith' if op == 'negf' else 'math'}.{op} {value} : f32"], element
    lines, other = [], f"%in{operand}"
    if operand not in CHANNELS:
        other = f"{name}c"
        lines = [f"{other} = arith.constant {operand} : {element}"]
    if op == "below":
        lines += [f"{name}p = arith.cmpf ult, {value}, {other} : f32"]
        return [*lines, f"{name} = arith.select {name}p, {other}, {value} : f32"], element
    if op == "above":
        lines += [f"{name}p = arith.cmpf ogt, {other}, {value} : f32"]
        return [*lines, f"{name} = arith.select {name}p, {value}, {other} : f32"], element
    return [*lines, f"{name} = arith.{op} {value}, {other} : {element}"], element


def write_generic(steps, source, element, name):
    used = [key for key in CHANNELS if any(step.endswith(f" {key}") for step in steps)]
    body, value, result = [], "%in", element
    for index, step in enumerate(steps):
        lines, result = write_step(step, value, result, f"%s{index}")
        body += lines
        value = f"%s{index}"
    tensor = tensor_type(SHAPE, result)
    types = [tensor_type(SHAPE, element)]
    types += [f"tensor<3x{CHANNELS[key][0]}>" for key in used]
    arguments = "".join(f"%in{key}: {CHANNELS[key][0]}, " for key in used)
    text = f"""{name}e = tensor.empty() : {tensor}
        {name} = linalg.generic {{indexing_maps = [#all, {"#row, " * len(used)}#all],
            iterator_types = ["parallel", "parallel"]}}
            ins({", ".join([source] + [f"%{key}" for key in used])} : {", ".join(types)})
            outs({name}e : {tensor}) {{
        ^bb0(%in: {element}, {arguments}%out: {result}):
          {" ".join(body)}
          linalg.yield {value} : {result}
        }} -> {tensor}\n"""
    return text, result


def write_function(name, chain, size, weights=None):
    """With `size` steps in each generic. It reads `weights`, or else its argument."""
    tensor = tensor_type(SHAPE)
    text = f"func.func @{name}(%x: {tensor}) -> {tensor} {{\n"
    for key, (element, values) in CHANNELS.items():
        text += f"%{key} = arith.constant dense<{values}> : tensor<3x{element}>\n"
    steps, value, element = chain.split(","), "%x", "f32"
    if weights is not None:
        text, value = text + f"%w = {constant(weights)}\n", "%w"
    for start in range(0, len(steps), size):
        generic, element = write_generic(steps[start : start + size], value, element, f"%t{start}")
        text, value = text + generic, f"%t{start}"
    return text + f"return {value} : {tensor}\n}}\n"


def check(name, chain, x, pattern):
    forms = {"fused": (99, None), "spread": (1, None), "paired": (2, None)}
    if pattern and not chain.startswith((CODES, "absf")):
        forms["weight"] = (3, x)
    path, prepared = Path(f"{name}.mlir"), Path(f"{name}.prepared.mlir")
    path.write_text(
        "#all = affine_map<(i, j) -> (i, j)>\n#row = affine_map<(i, j) -> (i)>\n"
        + "".join(write_function(form, chain, *how) for form, how in forms.items())
        # Only a model with other signs of quantization has its integers raised.
        + (write_function("rounds", "roundeven", 1) if pattern else "")
    )
    text = run("quant-opt", path, "--quant-prepare")
    prepared.write_text(text)
    assert run("quant-opt", prepared, "--quant-prepare") == text, name
    expected = run_upstream(path, [x], "fused") if pattern else None
    for form, body in zip(forms, text.split("func.func")[1:], strict=False):
        if not pattern:
            assert "qgraph.quantize" not in body and "qgraph.dequantize" not in body, name
            continue
        assert "math.round" not in body, (name, body)
        if form == "weight":
            assert "qgraph.quantize" not in body, (name, body)
        else:
            assert re.search(pattern, body), (name, body)
        assert_close(run_ours(prepared, [x], entry=form), expected, name)


def main():
    x = 3 * np.random.default_rng(0).standard_normal(SHAPE, np.float32)
    ties = x.copy()
    ties[0, :16] = np.outer([0.03, 0.25], np.arange(-3.5, 4)).ravel()
    for name, (chain, pattern) in RAISED.items():
        # A zero point that is added before rounding may move a tie.
        check(name, chain, x if name == "tosa" else ties, pattern)
    for name, chain in MISSES.items():
        check(name, chain, x, None)
    print(len(RAISED), "raised,", len(MISSES), "left alone")


if __name__ == "__main__":
    main()
