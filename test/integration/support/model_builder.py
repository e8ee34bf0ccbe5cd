"""Writes small models in linalg, one op a call or as a stack of linear layers."""

import re
from dataclasses import dataclass
from pathlib import Path

from support.ir import constant, tensor_type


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
    """Has static shapes. In the text of an op, RESULT stands for the type of its result."""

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


def write_stack(weights, names=None, rows="?"):
    """Writes model.mlir, which multiplies its input by each of the weights in turn."""
    names = names or [f"fc{index}" for index in range(len(weights))]
    value, width = "%x", weights[0].shape[0]
    first = f"tensor<{rows}x{width}xf32>"
    body = []
    for index, (weight, name) in enumerate(zip(weights, names, strict=True)):
        before, after = (f"tensor<{rows}x{size}xf32>" for size in weight.shape)
        matrix = tensor_type(weight.shape)
        body += [
            f"%w{index} = {constant(weight)}",
            f"%e{index} = tensor.empty({'%rows' if rows == '?' else ''}) : {after}",
            f"%z{index} = linalg.fill ins(%zero : f32) outs(%e{index} : {after}) -> {after}",
            f"%y{index} = linalg.matmul ins({value}, %w{index} : {before}, {matrix}) "
            f'outs(%z{index} : {after}) -> {after} loc("{name}")',
        ]
        value = f"%y{index}"
    lines = "\n".join(body)
    Path("model.mlir").write_text(f"""func.func @main(%x: {first}) -> {after} {{
      %c0 = arith.constant 0 : index
      %zero = arith.constant 0.0 : f32
      %rows = tensor.dim %x, %c0 : {first}
      {lines}
      return {value} : {after}
    }}""")
