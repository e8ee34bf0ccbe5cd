"""Runs a model on stock mlir-opt and mlir-runner, as a reference for quant-run.

As a script, compares the two on every function of a file: upstream.py MODEL FOLDER
"""

import re
import shutil
import sys
from pathlib import Path

import numpy as np

from support.ir import DTYPES, constant, split_type, tensor_type
from support.metrics import assert_close
from support.seeded import random
from support.tools import enter, run, run_ours

TOSA = (
    "--pass-pipeline=builtin.module(func.func(tosa-to-linalg-named,tosa-to-linalg,"
    "tosa-to-arith{include-apply-rescale},tosa-to-tensor))"
)
LOWERING = [
    "--convert-elementwise-to-linalg",
    "--one-shot-bufferize=bufferize-function-boundaries allow-return-allocs-from-loops",
    "--convert-linalg-to-loops",
    "--expand-strided-metadata",
    "--lower-affine",
    "--convert-scf-to-cf",
    "--convert-math-to-llvm",
    "--convert-math-to-libm",
    "--convert-to-llvm",
    "--reconcile-unrealized-casts",
]


def signature(text, function):
    header = re.search(rf"func\.func @{function}\((.*?)\)\s*->(.*?)\{{\n", text, re.DOTALL)
    return [re.findall(r"tensor<[^>]*>", part) for part in header.groups()]


def expand_conversion(match):
    """A qgraph op in upstream ops, from the equations in its documentation."""
    result, op, operands, rest, types, result_type = match.groups()
    operands, types = operands.split(", "), types.split(", ")
    rank = len(split_type(result_type)[0])
    axes = re.search(r"axes \[(.*?)\]", rest)
    axes = [int(axis) for axis in axes[1].split(",")] if axes else []
    loops = ", ".join(f"d{i}" for i in range(len(split_type(types[0])[0])))
    whole = f"affine_map<({loops}) -> ({loops})>"
    along = f"affine_map<({loops}) -> ({', '.join(f'd{axis}' for axis in axes)})>"
    name = "%e" + result[1:]
    init = f"{name} = tensor.empty() : {result_type}"
    maps = [whole] + [along] * (len(operands) - 1) + [whole]
    iterators = ["parallel"] * rank
    element = split_type(result_type)[1]
    zero_point = "%a2" if len(operands) == 3 else "%zero"
    if op == "dynamic_scale":
        init = f"{name} = arith.constant dense<0x0D800000> : {result_type}"
        maps = [whole, along]
        iterators = [
            "parallel" if axis in axes else "reduction"
            for axis in range(len(split_type(types[0])[0]))
        ]
        body = f"""%d = arith.constant {rest.split()[1]} : f32
            %m = math.absf %a0 : f32
            %s = arith.divf %m, %d : f32
            %y = arith.maximumf %s, %o : f32"""
    elif op == "quantize":
        low, high = re.search(r"to \[(-?\d+), (-?\d+)\]", rest).groups()
        narrow = "fptoui" if int(high) >> int(element[1:]) - 1 else "fptosi"
        body = f"""%one = arith.constant 1.0 : f32
            %low = arith.constant {low}.0 : f32
            %high = arith.constant {high}.0 : f32
            %r = arith.divf %one, %a1 : f32
            %m = arith.mulf %a0, %r : f32
            %n = math.roundeven %m : f32
            %z = arith.sitofp {zero_point} : i32 to f32
            %s = arith.addf %n, %z : f32
            %l = arith.maximumf %s, %low : f32
            %h = arith.minimumf %l, %high : f32
            %y = arith.{narrow} %h : f32 to {element}"""
    else:
        widen = "uitofp" if "is_unsigned" in rest else "sitofp"
        body = f"""%q = arith.{widen} %a0 : {split_type(types[0])[1]} to f32
            %z = arith.sitofp {zero_point} : i32 to f32
            %s = arith.subf %q, %z : f32
            %y = arith.mulf %s, %a1 : f32"""
    arguments = "".join(f"%a{i}: {split_type(t)[1]}, " for i, t in enumerate(types))
    quoted = ", ".join(f'"{iterator}"' for iterator in iterators)
    return f"""{init}
        {result} = linalg.generic {{indexing_maps = [{", ".join(maps)}],
            iterator_types = [{quoted}]}}
            ins({", ".join(operands)} : {", ".join(types)}) outs({name} : {result_type}) {{
          ^bb0({arguments}%o: {element}):
            %zero = arith.constant 0 : i32
            {body}
            linalg.yield %y : {element}
        }} -> {result_type}"""


def llvm_libraries() -> Path:
    return Path(shutil.which("mlir-runner")).resolve().parents[1] / "lib"


def run_upstream(model, inputs, entry="main"):
    """The flattened f32 or i32 results of a model, which may be in Q/DQ form."""
    text = run("quant-opt", model)
    text = re.sub(
        r"(%\w+) = qgraph\.(\w+) (%\w+(?:#\d+)?(?:, %\w+)*)(.*) : \((.*)\) -> (\S+)",
        expand_conversion,
        text,
    )
    arguments, results = signature(text, entry)
    lines = []
    for i, (array, expected) in enumerate(zip(inputs, arguments, strict=True)):
        actual = tensor_type(array.shape, split_type(expected)[1])
        lines += [f"%c{i} = {constant(array)}"]
        lines += [f"%x{i} = tensor.cast %c{i} : {actual} to {expected}"]
    operands = ", ".join(f"%x{i}" for i in range(len(inputs)))
    lines += [
        f"%y:{len(results)} = call @{entry}({operands})"
        f" : ({', '.join(arguments)}) -> ({', '.join(results)})"
    ]
    for i, result in enumerate(results):
        element = split_type(result)[1]
        lines += [f"%u{i} = tensor.cast %y#{i} : {result} to tensor<*x{element}>"]
        lines += [f"call @printMemref{element.upper()}(%u{i}) : (tensor<*x{element}>) -> ()"]
    harness = (
        "func.func private @printMemrefF32(tensor<*xf32>)\n"
        "func.func private @printMemrefI32(tensor<*xi32>)\n"
        "func.func @harness() {\n" + "\n".join(lines) + "\nreturn\n}\n"
    )
    text = text.replace("  func.func ", harness + "  func.func ", 1)
    if "tosa." in text:
        text = run("mlir-opt", TOSA, stdin=text)
    shared = [max(llvm_libraries().glob(f"libmlir_{kind}runner_utils.so*")) for kind in ("", "c_")]
    printed = run(
        "mlir-runner",
        "-e=harness",
        "--entry-point-result=void",
        f"--shared-libs={shared[0]},{shared[1]}",
        stdin=run("mlir-opt", *LOWERING, stdin=text),
    )
    return [
        np.array(re.findall(r"[^\s\[\],]+", part.split("data =")[1]), DTYPES[split_type(result)[1]])
        for part, result in zip(printed.split("Unranked Memref")[1:], results, strict=True)
    ]


def main():
    path = Path(sys.argv[1]).resolve()
    enter(sys.argv[2])
    text = run("quant-opt", path)
    for function in re.findall(r"func\.func @(\w+)", text):
        inputs = []
        for argument in signature(text, function)[0]:
            shape, element = split_type(argument)
            shape = [3 + 2 * axis if size == "?" else int(size) for axis, size in enumerate(shape)]
            values = random.normal(size=shape) if element == "f32" else random.integers(0, 3, shape)
            inputs.append(np.asarray(values, DTYPES[element]))
        expected = run_upstream(path, inputs, function)
        assert_close(run_ours(path, inputs, "--threads=2", entry=function), expected, function)
        print(function, "agrees")


if __name__ == "__main__":
    main()
