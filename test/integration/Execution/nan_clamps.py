"""Puts each spelling of a clamp behind a product that gives NaN, and compares with NumPy."""

from pathlib import Path

import numpy as np

from support.ir import constant
from support.seeded import normal
from support.tools import run, run_ours

np.seterr(all="ignore")
TYPE = "tensor<20x19xf32>"
weight = normal(19, 19)
# Infinity times zero makes a row of NaN.
weight[0] = 0
x = normal(20, 19)
x[3, 0] = np.inf


def select(predicate, picks_x):
    """A comparison of the value %a with the limit %b, which picks one of them if it holds."""
    holds = {
        "ogt": lambda a, b: a > b,
        "olt": lambda a, b: a < b,
        "ugt": lambda a, b: ~(a <= b),
        "ult": lambda a, b: ~(a >= b),
    }[predicate]
    choices = "%a, %b" if picks_x else "%b, %a"
    text = f"%p = arith.cmpf {predicate}, %a, %b : f32\n%r = arith.select %p, {choices} : f32"
    return text, lambda a, b: np.where(holds(a, b) == picks_x, a, b)


PREDICATES = ("ogt", "olt", "ugt", "ult")
# Each step in MLIR, and in NumPy.
STEPS = {
    "maxnum": ("%r = arith.maxnumf %a, %b : f32", np.fmax),
    "minnum": ("%r = arith.minnumf %b, %a : f32", np.fmin),
    "maximum": ("%r = arith.maximumf %a, %b : f32", np.maximum),
    "minimum": ("%r = arith.minimumf %a, %b : f32", np.minimum),
    **{f"{name}_picks_x": select(name, picks_x=True) for name in PREDICATES},
    **{f"{name}_picks_limit": select(name, picks_x=False) for name in PREDICATES},
}
CHAINS = [[(name, 0.5)] for name in STEPS] + [
    [("maxnum", -1.0), ("minnum", 2.0)],
    [("minnum", 2.0), ("maxnum", -1.0)],
    [("minimum", 2.0), ("maxnum", -1.0)],
    [("maxnum", -1.0), ("maximum", 0.5)],
    [("maximum", -1.0), ("minnum", 2.0)],
    [("ogt_picks_x", 0.0), ("olt_picks_x", 6.0)],
]


def write_model(chains):
    """Each chain follows a layer of its own."""
    lines, results = [f"%zeros = arith.constant dense<0.0> : {TYPE}"], []
    for i, chain in enumerate(chains):
        lines.append(f"""
          %w{i} = {constant(weight * np.float32(i + 1))}
          %y{i}_0 = linalg.matmul ins(%x, %w{i} : {TYPE}, tensor<19x19xf32>)
              outs(%zeros : {TYPE}) -> {TYPE}""")
        for j, (name, limit) in enumerate(chain):
            lines.append(f"""
              %y{i}_{j + 1} = linalg.map ins(%y{i}_{j} : {TYPE}) outs(%zeros : {TYPE})
                (%a: f32, %unused: f32) {{
                  %b = arith.constant {limit} : f32
                  {STEPS[name][0]}
                  linalg.yield %r : f32
                }}""")
        results += [f"%y{i}_{len(chain)}"]
    types = ", ".join([TYPE] * len(chains))
    Path("net.mlir").write_text(f"""
      func.func @main(%x: {TYPE}) -> ({types}) {{
        {"".join(lines)}
        return {", ".join(results)} : {types}
      }}""")


def check_results() -> None:
    write_model(CHAINS)
    run("quant-opt", "net.mlir", "--quantize=scheme=W8A8_DYNAMIC", "-o", "dynamic.mlir")
    run("quant-opt", "net.mlir", "--quantize=scheme=W8A16", "-o", "packed.mlir")
    for model, target, tolerance in [
        ("net.mlir", "cpu", 1e-5),
        ("net.mlir", "linalg", 1e-5),
        ("dynamic.mlir", "cpu", 0.2),
        ("packed.mlir", "cpu", 0.2),
    ]:
        results = run_ours(model, [x], f"--target={target}")
        for i, (chain, actual) in enumerate(zip(CHAINS, results, strict=True)):
            expected = x @ (weight * np.float32(i + 1))
            for name, limit in chain:
                expected = STEPS[name][1](expected, limit)
            actual = actual.reshape(x.shape)
            np.testing.assert_array_equal(actual[3], expected[3], f"{model} {chain}")
            np.testing.assert_allclose(
                actual, expected, atol=tolerance * (i + 1), err_msg=f"{model} {chain}"
            )


def check_fusion() -> None:
    """The usual clamps need no loop of their own."""
    write_model([[("maxnum", 0.0)], [("maxnum", 0.0), ("minnum", 6.0)]])
    assert "parallel_for" not in run("quant-opt", "net.mlir", "--quant-lower")


def check_pool() -> None:
    """A pool of maxnumf passes NaN over."""
    image = np.float32([[4, -1], [9, 1]]).reshape(1, 2, 2, 1)
    assert run_ours("pool.mlir", [image])[0] == [3]


check_results()
check_fusion()
check_pool()
