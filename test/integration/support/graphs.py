"""Writes small models in linalg, one op a call, with static shapes."""

import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from support.upstream import constant, run, tensor_type


@dataclass
class Tensor:
    name: str
    shape: tuple
    element: str = "f32"

    @property
    def type(self):
        return tensor_type(self.shape, self.element)


def typed(tensors):
    return ", ".join(t.name for t in tensors) + " : " + ", ".join(t.type for t in tensors)


class Model:
    def __init__(self):
        self.arguments, self.lines = [], []

    def argument(self, *shape, element="f32"):
        self.arguments.append(Tensor(f"%arg{len(self.arguments)}", shape, element))
        return self.arguments[-1]

    def emit(self, text, shape, element="f32", name=None):
        result = Tensor(f"%v{len(self.lines)}", tuple(shape), element)
        location = f' loc("{name}")' if name else ""
        self.lines.append(f"{result.name} = {text.replace('RESULT', result.type)}{location}")
        return result

    def constant(self, array):
        return self.emit(constant(array.astype("f")), array.shape)

    def full(self, shape, value=0.0):
        return self.emit(f"arith.constant dense<{value:e}> : RESULT", shape)

    def generic(self, equation, inputs, body, element="f32", shape=None, init=None, name=None):
        """As in einsum. The body reads %a, %b and %o, and defines %r."""
        *terms, result = re.split(",|->", equation)
        loops = list(dict.fromkeys(result + "".join(terms)))
        sizes = {
            k: n
            for term, x in zip(terms, inputs, strict=True)
            for k, n in zip(term, x.shape, strict=True)
        }
        shape = shape or [sizes[k] for k in result]
        out = init or self.emit("tensor.empty() : RESULT", shape, element)
        maps = [f"affine_map<({', '.join(loops)}) -> ({', '.join(t)})>" for t in [*terms, result]]
        kinds = ['"parallel"' if k in result else '"reduction"' for k in loops]
        scalars = [f"%{k}: {x.element}" for k, x in zip("abc", inputs, strict=False)] + [
            f"%o: {element}"
        ]
        text = f"""linalg.generic {{indexing_maps = [{", ".join(maps)}],
            iterator_types = [{", ".join(kinds)}]}} ins({typed(inputs)}) outs({typed([out])}) {{
          ^bb0({", ".join(scalars)}):
            {body}
            linalg.yield %r : {element}
          }} -> RESULT"""
        return self.emit(text, shape, element, name)

    def map(self, body, *inputs, element="f32"):
        axes = "ijkl"[: len(inputs[0].shape)]
        return self.generic(",".join([axes] * len(inputs)) + "->" + axes, inputs, body, element)

    def product(self, equation, a, b, name):
        terms, result = equation.split("->")
        sizes = dict(zip(terms.replace(",", ""), a.shape + b.shape, strict=True))
        body = "%p = arith.mulf %a, %b : f32\n%r = arith.addf %o, %p : f32"
        zeros = self.full([sizes[k] for k in result])
        return self.generic(equation, [a, b], body, init=zeros, name=name)

    def linear(self, x, weight, name):
        """`weight` is [N, K]."""
        rows = "ijl"[: len(x.shape) - 1]
        weight = weight if isinstance(weight, Tensor) else self.constant(weight)
        return self.product(f"{rows}k,nk->{rows}n", x, weight, name)

    def embedding(self, ids, table, name):
        rows = "ijl"[: len(ids.shape)]
        body = f"""%row = arith.index_cast %a : {ids.element} to index
            %column = linalg.index {len(rows)} : index
            %r = tensor.extract {table.name}[%row, %column] : {table.type}"""
        shape = [*ids.shape, table.shape[1]]
        return self.generic(f"{rows}->{rows}k", [ids], body, shape=shape, name=name)

    def softmax(self, x):
        out = self.emit("tensor.empty() : RESULT", x.shape)
        text = (
            f"linalg.softmax dimension({len(x.shape) - 1}) ins({typed([x])}) outs({typed([out])})"
        )
        return self.emit(text + " -> RESULT", x.shape)

    def hide(self, x, mask, equation, hiding=0, value=-1e9):
        body = f"""%hiding = arith.constant {hiding} : {mask.element}
            %low = arith.constant {value:e} : f32
            %hidden = arith.cmpi eq, %b, %hiding : {mask.element}
            %r = arith.select %hidden, %low, %a : f32"""
        return self.generic(equation, [x, mask], body)

    def argmax(self, x):
        text = f"tosa.argmax {x.name} {{axis = 1 : i32}} : ({x.type}) -> RESULT"
        return self.emit(text, x.shape[:1], "i32")

    def write(self, *results, path="model.mlir"):
        arguments = ", ".join(f"{x.name}: {x.type}" for x in self.arguments)
        types = ", ".join(x.type for x in results)
        body = "\n".join(self.lines)
        Path(path).write_text(
            f"func.func @main({arguments}) -> ({types}) {{\n{body}\nreturn {typed(results)}\n}}"
        )


def softmax(x):
    weights = np.exp(x.astype("d") - x.max(-1, keepdims=True))
    return weights / weights.sum(-1, keepdims=True)


def divergence(actual, expected):
    p = softmax(expected)
    return np.mean(np.sum(p * np.log(p / softmax(actual)), -1))


def evaluate(samples, model="out.mlir"):
    """The first result, for all samples."""
    run("quant-run", model, f"--input={samples}", "--output=results.npz", "--threads=1")
    return np.load("results.npz")["output0"]


def read_rules(path="found.yaml"):
    return dict(re.findall(r'name: "(.*)"\n +scheme: (\w+)', Path(path).read_text()))
