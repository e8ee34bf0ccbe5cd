"""Writes each spelling of attention once, as IR and as NumPy, in one module."""

import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from support.ir import tensor_type
from support.tools import run

# An axis named 0 is read only at that index.
SIZES = {"0": 2, "b": 2, "h": 3, "q": 21, "k": 37, "d": 8}
LOWEST = np.finfo(np.float32).min
TYPES = {"float32": "f32", "int64": "i64", "bool": "i1"}
# Each operation in MLIR, of %a0, %a1 and %a2, and in NumPy.
OPERATIONS = {
    "add": ("arith.addf %a0, %a1 : f32", np.add),
    "sub": ("arith.subf %a0, %a1 : f32", np.subtract),
    "mul": ("arith.mulf %a0, %a1 : f32", np.multiply),
    "div": ("arith.divf %a0, %a1 : f32", np.divide),
    "max": ("arith.maximumf %a0, %a1 : f32", np.maximum),
    "tanh": ("math.tanh %a0 : f32", np.tanh),
    "where": ("arith.select %a0, %a1, %a2 : f32", np.where),
    "and": ("arith.andi %a0, %a1 : i1", np.logical_and),
    "plus": ("arith.addi %a0, %a1 : i64", np.add),
    "above": ("arith.cmpi sgt, %a0, %a1 : i64", np.greater),
    "from": ("arith.cmpi sge, %a0, %a1 : i64", np.greater_equal),
}


@dataclass
class Value:
    """`array` has all axes of the scores, and the tensor only `axes`."""

    name: str
    axes: str
    array: np.ndarray

    @property
    def element(self):
        return TYPES[self.array.dtype.name]

    @property
    def type(self):
        return tensor_type([SIZES[axis] for axis in self.axes], self.element)


class Writer:
    def __init__(self):
        self.lines = []

    def emit(self, text):
        self.lines.append(f"%v{len(self.lines)} = {text}")
        return f"%v{len(self.lines) - 1}"

    def generic(self, inputs, result, body, summed="", yielded="%y"):
        loops = result.axes + summed
        maps = ", ".join(
            f"affine_map<({', '.join(loops)}) -> ({', '.join(each.axes)})>"
            for each in (*inputs, result)
        )
        kinds = ", ".join('"reduction"' if axis in summed else '"parallel"' for axis in loops)
        init = self.emit(f"tensor.empty() : {result.type}")
        if summed:
            zero = self.emit("arith.constant 0.0 : f32")
            outs = f"outs({init} : {result.type})"
            init = self.emit(f"linalg.fill ins({zero} : f32) {outs} -> {result.type}")
        names, types = (", ".join(getattr(x, key) for x in inputs) for key in ("name", "type"))
        arguments = ", ".join(f"%a{i}: {x.element}" for i, x in enumerate((*inputs, result)))
        result.name = self.emit(
            f"linalg.generic {{indexing_maps = [{maps}], iterator_types = [{kinds}]}} "
            + (f"ins({names} : {types}) " if inputs else "")
            + f"outs({init} : {result.type}) {{\n^bb0({arguments}):\n{body}\n"
            + f"linalg.yield {yielded} : {result.element}\n}} -> {result.type}"
        )
        return result

    def __call__(self, operation, *operands):
        inputs = [x if isinstance(x, Value) else self.number(x) for x in operands]
        text, compute = OPERATIONS[operation]
        axes = "".join(axis for axis in "bhqk" if any(axis in x.axes for x in inputs))
        result = Value("", axes, compute(*(x.array for x in inputs)))
        return self.generic(inputs, result, f"%y = {text}")

    def number(self, number):
        array = np.int64(number) if isinstance(number, int) else np.float32(number)
        result = Value("", "", array)
        bits = number if isinstance(number, int) else hex(array.view(np.uint32))
        result.name = self.emit(f"arith.constant dense<{bits}> : {result.type}")
        return result

    def count(self, axis):
        body = "%i = linalg.index 0 : index\n%y = arith.index_cast %i : index to i64"
        return self.generic([], Value("", axis, spread(np.arange(SIZES[axis]), axis)), body)

    def multiply(self, lhs, rhs, axes, summed, array):
        body = "%p = arith.mulf %a0, %a1 : f32\n%y = arith.addf %a2, %p : f32"
        return self.generic([lhs, rhs], Value("", axes, array), body, summed)

    def softmax(self, x, axis):
        powers = np.exp(x.array - x.array.max(axis, keepdims=True))
        outs = f"outs({self.emit(f'tensor.empty() : {x.type}')} : {x.type})"
        text = f"linalg.softmax dimension({axis}) ins({x.name} : {x.type}) {outs} -> {x.type}"
        return Value(self.emit(text), x.axes, powers / powers.sum(axis, keepdims=True))


def spread(array, axes):
    return array.reshape([SIZES[axis] if axis in axes else 1 for axis in "bhqk"])


random = np.random.default_rng(0)
ARRAYS = {
    axes: random.normal(size=[SIZES[axis] for axis in axes]).astype(np.float32)
    for axes in ("bhqd", "bhkd", "bkhd", "hqk")
}
# The second sample is padded on the left, so its first queries see no key.
ARRAYS["bk"] = np.array([np.arange(37) < 30, np.arange(37) >= 20])
queries, keys, values = (Value(f"%{axes}", axes, ARRAYS[axes]) for axes in list(ARRAYS)[:3])
bias, visible = (Value(f"%{axes}", axes, spread(ARRAYS[axes], axes)) for axes in ("hqk", "bk"))
w = Writer()


def positions(back=0):
    return w("plus", w.count("q"), SIZES["k"] - SIZES["q"] - back)


def causal():
    return w("from", positions(), w.count("k"))


def as_bias(condition):
    return w("where", condition, 0.0, LOWEST)


def window():
    return w("and", causal(), w("above", w.count("k"), positions(back=5)))


def repeat_first_sample(x):
    result = Value("", x.axes, x.array[[0, 0]])
    first = Value(x.name, x.axes.replace("b", "0"), x.array)
    return w.generic([first], result, "", yielded="%a0")


CASES = {
    "plain": lambda s: w("div", s, 3.0),
    "capped": lambda s: w("mul", w("tanh", w("div", s, 2.0)), 2.0),
    "padding": lambda s: w("add", w("mul", s, 0.5), as_bias(visible)),
    "bias_then_scale": lambda s: w("mul", w("sub", s, bias), -0.25),
    "causal_fill": lambda s: w("where", w("above", w.count("k"), positions()), -1e9, s),
    "window_and_padding": lambda s: w("add", s, as_bias(w("and", window(), visible))),
    "two_fills": lambda s: w("where", visible, w("where", causal(), s, -np.inf), -np.inf),
    "two_finite_masks": lambda s: w("add", w("where", causal(), s, LOWEST), as_bias(visible)),
    "floored": lambda s: w("max", w("add", w("add", s, bias), as_bias(visible)), LOWEST),
    "shared_values": lambda s: s,
    "small_fill": lambda s: w("where", causal(), s, -5.0),
    "squared": lambda s: w("mul", s, s),
    "over_queries": lambda s: s,
    "returned": lambda s: s,
}

results = {}
with np.errstate(all="ignore"):
    for index, (name, adjust) in enumerate(CASES.items()):
        own = Value(f"%q{index}", queries.axes, queries.array)
        product = np.einsum("bhqd,bhkd->bhqk", own.array, keys.array)
        scores = w.multiply(own, keys, "bhqk", "d", product)
        w.lines[-1] += f' loc("{name}")'
        weights = w.softmax(adjust(scores), 2 if name == "over_queries" else 3)
        rows = repeat_first_sample(values) if name == "shared_values" else values
        mixed = np.einsum("bhqk,bkhd->bhqd", weights.array, rows.array)
        results[name] = w.multiply(weights, rows, "bhqd", "k", mixed)
results["weights"] = weights

inputs = {f"q{index}": queries for index in range(len(CASES))}
inputs |= {each.axes: each for each in (keys, values, bias, visible)}
types = ", ".join(each.type for each in results.values())
Path("model.mlir").write_text(
    f"func.func @main({', '.join(f'%{name}: {x.type}' for name, x in inputs.items())})"
    + f" -> ({types}) {{\n"
    + "\n".join(w.lines)
    + f"\nreturn {', '.join(each.name for each in results.values())} : {types}\n}}\n"
)
np.savez("in.npz", *(ARRAYS[each.axes] for each in inputs.values()))
run("quant-run", "model.mlir", "--input=in.npz", "--output=out.npz")
for (name, expected), actual in zip(results.items(), np.load("out.npz").values(), strict=True):
    np.testing.assert_allclose(actual, expected.array, atol=2e-5, err_msg=name)

text = run("quant-opt", "model.mlir", "--quant-prepare", "--quant-fuse", "--qlower-attention")
for name in CASES:
    if kernel := re.search(rf'qkernel.attention "{name}"(.*)', text):
        biases = re.search(r"biases\((.*?)\)", kernel[1])
        bounds = ", bounds" * (" bounds " in kernel[1])
        print(f"{name}: fused, {biases[1].count('%') if biases else 0} biases{bounds}")
    else:
        print(f"{name}: not fused")
