"""Compares a model of linalg.quantized_* ops with stock MLIR's run of it.

Each product is cut out from the quantize before it to the one after it, and
both sides run it on the activations that reach it in the whole model.
"""

import re
import sys
from pathlib import Path

import numpy as np

from support.ir import split_type, tensor_type
from support.metrics import sqnr
from support.tools import enter, run, run_ours
from support.upstream import run_upstream


class Model:
    def __init__(self, path):
        self.header, rest = run("quant-opt", path).split("module {\n")
        self.function, argument = re.search(r"@(\w+)\(%arg0: (tensor<\w+>)", rest).groups()
        self.argument = {"%arg0": argument}
        pieces = re.findall(r"^    (%[\w-]+)(.*\n(?:    [ ^}].*\n)*)", rest, re.MULTILINE)
        self.ops = {name: name + text for name, text in pieces}

    def operands(self, name):
        return [value for value in re.findall(r"%[\w-]+", self.ops[name])[1:] if value in self.ops]

    def type_of(self, name):
        return re.findall(r"tensor<\w+>", self.ops[name])[-1]

    def quantizes(self, name):
        return "math.roundeven" in self.ops[name]

    def cut(self, end, stops):
        """The ops that compute `end`, as far back as the ops that `stops` accepts."""
        needed = {end}
        for name in reversed(self.ops):
            if name in needed and (name == end or not stops(name)):
                needed.update(self.operands(name))
        return [name for name in self.ops if name in needed]

    def write(self, path, arguments, end):
        """A function from `arguments` to `end`, as floats."""
        names = self.cut(end, arguments.__contains__)
        body = "".join(self.ops[name] for name in names if name not in arguments)
        shape, element = split_type(self.type_of(end))
        result = tensor_type(shape)
        if element != "f32":
            body += f"%floats = arith.sitofp {end} : {self.type_of(end)} to {result}\n"
            end = "%floats"
        signature = ", ".join(f"{name}: {type_}" for name, type_ in arguments.items())
        path.write_text(
            f"{self.header}func.func @main({signature}) -> {result} {{\n"
            f"{body}return {end} : {result}\n}}\n"
        )
        return path


def get_shape(tensor):
    return [int(size) for size in split_type(tensor)[0]]


def main():
    path = sys.argv[1]
    enter(sys.argv[2])
    model = Model(path)
    x = np.random.default_rng(0).standard_normal(get_shape(model.argument["%arg0"]), np.float32)
    for end in filter(model.quantizes, model.ops):
        names = model.cut(end, model.quantizes)
        if not any("linalg.quantized_" in model.ops[name] for name in names):
            continue
        sources = [model.operands(name)[0] for name in names[:-1] if model.quantizes(name)]
        inputs = []
        for source in sources:
            prefix = model.write(Path("prefix.mlir"), model.argument, source)
            values = run_upstream(prefix, [x])[0]
            inputs.append(values.reshape(get_shape(model.type_of(source))))
        layer = model.write(Path("layer.mlir"), {s: model.type_of(s) for s in sources}, end)
        expected = run_upstream(layer, inputs)[0]
        steps = np.abs(run_ours(layer, inputs)[0] - expected)
        assert steps.max() <= 1 and len(np.unique(expected)) > 50
        print(f"layer: {np.count_nonzero(steps)} of {steps.size} codes differ by one step")

    expected = run_upstream(path, [x], model.function)[0]
    figure = sqnr(run_ours(path, [x], entry=model.function)[0], expected)
    assert figure >= 35, figure
    print(f"model: {figure:.1f} dB")


if __name__ == "__main__":
    main()
