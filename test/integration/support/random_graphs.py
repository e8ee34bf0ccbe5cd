"""Seeded random networks, with fan-out, reused constants and odd shapes."""

from pathlib import Path

import numpy as np

from support.ir import constant, tensor_type
from support.tools import write_recipe

# The seeds take these in turn.
RECIPES = [
    "scheme: W8A8",
    "granularity: tensor\nsigned: false",
    "scheme: A16W8",
    "scheme: W8A8_DYNAMIC",
    "symmetric: true",
    "scheme: A16W8\nsigned: false\nrules: [{kind: 'conv*', scheme: W8A8}]",
    "rules: [{kind: '*', force: true}]",
]


class Graph:
    """Builds a function on rank-4 tensors. A value is a pair of name and shape."""

    def __init__(self, seed):
        self.random = np.random.default_rng(seed)
        self.lines = []
        self.constants = {}
        self.channels_last = bool(self.random.integers(2))
        self.channel = 3 if self.channels_last else 1
        self.spatial = [1, 2] if self.channels_last else [2, 3]

    def pick(self, *choices):
        return choices[self.random.integers(len(choices))]

    def emit(self, text, shape=None):
        name = f"%v{len(self.lines)}"
        self.lines.append(f"{name} = {text}")
        return name, shape

    def shape(self, batch, channels, height, width):
        if self.channels_last:
            return [batch, height, width, channels]
        return [batch, channels, height, width]

    def weights(self, shape, low=-1.0):
        """Sometimes an earlier constant, or one with a slice of zeros or of tiny values."""
        key = (tuple(shape), low)
        if key not in self.constants or self.pick(True, False):
            values = self.random.uniform(low, 1, shape).astype(np.float32)
            if low < 0 and shape[0] > 2:
                values[0] *= self.pick(1, 1, 1, 0, 1e-12)
            self.constants[key] = self.emit(constant(values), shape)
        return self.constants[key]

    def scalar(self, value):
        return self.emit(f"arith.constant {value} : f32")[0]

    def empty(self, shape):
        return self.emit(f"tensor.empty() : {tensor_type(shape)}", shape)

    def structured(self, op, inputs, init, attributes="", suffix=None):
        names = ", ".join(name for name, _ in inputs)
        types = ", ".join("f32" if shape is None else tensor_type(shape) for _, shape in inputs)
        result = tensor_type(init[1])
        suffix = f"-> {result}" if suffix is None else suffix
        return self.emit(
            f"linalg.{op} {attributes} ins({names} : {types}) outs({init[0]} : {result}) {suffix}",
            init[1],
        )

    def filled(self, shape, value="0.0"):
        return self.structured("fill", [(self.scalar(value), None)], self.empty(shape))

    def elementwise(self, inputs, body):
        """Rank-1 inputs run along the channels. `body` reads %a, %b, ... and defines %y."""
        shape = inputs[0][1]
        loops = ", ".join(f"d{i}" for i in range(len(shape)))
        along = f"d{self.channel if len(shape) == 4 else len(shape) - 1}"
        maps = ", ".join(
            f"affine_map<({loops}) -> ({along if len(s) == 1 else loops})>"
            for _, s in [*inputs, inputs[0]]
        )
        iterators = ", ".join(['"parallel"'] * len(shape))
        arguments = "".join(f"%{name}: f32, " for name in "abc"[: len(inputs)])
        return self.structured(
            "generic",
            inputs,
            self.empty(shape),
            f"{{indexing_maps = [{maps}], iterator_types = [{iterators}]}}",
            f"{{\n^bb0({arguments}%o: f32):\n{body}\nlinalg.yield %y : f32\n}}"
            f" -> {tensor_type(shape)}",
        )

    def reshape(self, op, x, groups, shape):
        sizes = f"output_shape {shape}" if op == "expand" else ""
        return self.emit(
            f"tensor.{op}_shape {x[0]} {groups} {sizes}"
            f" : {tensor_type(x[1])} into {tensor_type(shape)}",
            shape,
        )

    def padded(self, x, low, high, fill):
        shape = [sum(parts) for parts in zip(low, x[1], high, strict=True)]
        return self.emit(
            f"tensor.pad {x[0]} low{low} high{high} {{\n"
            "^bb0(%i: index, %j: index, %k: index, %l: index):\n"
            f"tensor.yield {self.scalar(fill)} : f32\n}}"
            f" : {tensor_type(x[1])} to {tensor_type(shape)}",
            shape,
        )

    def window(self, x, fill):
        """Returns the padded input, the kernel, the output size and the attributes."""
        kernel = [self.pick(1, 2, 3) for _ in range(2)]
        strides = [self.pick(1, 1, 2) for _ in range(2)]
        dilations = [self.pick(1, 1, 2) for _ in range(2)]
        low, high, shape, sizes = [0] * 4, [0] * 4, list(x[1]), []
        for i, axis in enumerate(self.spatial):
            if fill != "0.0":
                # A dilated window could miss every element.
                dilations[i] = 1
            span = dilations[i] * (kernel[i] - 1) + 1
            low[axis] = int(self.random.integers(kernel[i]))
            high[axis] = max(int(self.random.integers(kernel[i])), span - shape[axis] - low[axis])
            shape[axis] += low[axis] + high[axis]
            sizes.append((shape[axis] - span) // strides[i] + 1)
        padded = self.padded(x, low, high, fill)
        attributes = (
            f"{{strides = dense<{strides}> : vector<2xi64>,"
            f" dilations = dense<{dilations}> : vector<2xi64>}}"
        )
        return padded, kernel, sizes, attributes

    def accumulator(self, shape, axis):
        if self.pick(True, False):
            return self.filled(shape)
        added = [i for i in range(len(shape)) if i != axis]
        return self.structured(
            "broadcast",
            [self.weights([shape[axis]])],
            self.empty(shape),
            "",
            f"dimensions = {added}",
        )

    def spread(self, x):
        """The input of a transposed convolution, with the same results as `window`."""
        kernel, dilations, sizes = [], [], []
        offsets, steps, shape = [0] * 4, [1] * 4, list(x[1])
        for axis in self.spatial:
            kernel.append(self.pick(1, 2, 3, 4))
            dilations.append(self.pick(1, 1, 2))
            span = dilations[-1] * (kernel[-1] - 1) + 1
            offsets[axis], steps[axis] = self.pick(0, 1, span - 1), self.pick(1, 2, 2, 3)
            end = offsets[axis] + (shape[axis] - 1) * steps[axis] + 1
            shape[axis] = max(end + self.pick(0, 1, span), span)
            sizes.append(shape[axis] - span + 1)
        spread = self.emit(
            f"tensor.insert_slice {x[0]} into {self.filled(shape)[0]}{offsets} {x[1]} {steps}"
            f" : {tensor_type(x[1])} into {tensor_type(shape)}",
            shape,
        )
        attributes = (
            f"{{strides = dense<1> : vector<2xi64>,"
            f" dilations = dense<{dilations}> : vector<2xi64>}}"
        )
        return spread, kernel, sizes, attributes

    def conv(self, x):
        transposed = self.random.random() < 0.25 and np.prod(x[1]) < 1000
        x, kernel, sizes, attributes = self.spread(x) if transposed else self.window(x, "0.0")
        batch, channels = x[1][0], x[1][self.channel]
        kind = self.pick("plain", "plain", "depthwise", "grouped")
        outputs = channels if kind == "depthwise" else self.pick(1, 4, 6, 18, channels)
        shape = self.shape(batch, outputs, *sizes)
        if kind == "grouped" and channels % 2 == 0 and outputs % 2 == 0:
            axis = self.channel
            groups = [[0], [1], [2], [3, 4]] if self.channels_last else [[0], [1, 2], [3], [4]]

            def split(s):
                return [*s[:axis], 2, s[axis] // 2, *s[axis + 1 :]]

            op, weight = "conv_2d_ngchw_gfchw", [2, outputs // 2, channels // 2, *kernel]
            if self.channels_last:
                op, weight = "conv_2d_nhwgc_gfhwc", [2, outputs // 2, *kernel, channels // 2]
            inputs = [self.reshape("expand", x, groups, split(x[1])), self.weights(weight)]
            y = self.structured(op, inputs, self.filled(split(shape)), attributes)
            return self.reshape("collapse", y, groups, shape)
        op, weight = {
            (True, True): ("depthwise_conv_2d_nhwc_hwc", [*kernel, channels]),
            (True, False): ("depthwise_conv_2d_nchw_chw", [channels, *kernel]),
            (False, False): ("conv_2d_nchw_fchw", [outputs, channels, *kernel]),
            (False, True): self.pick(
                ("conv_2d_nhwc_hwcf", [*kernel, channels, outputs]),
                ("conv_2d_nhwc_fhwc", [outputs, *kernel, channels]),
            ),
        }[kind == "depthwise", self.channels_last]
        init = self.accumulator(shape, self.channel)
        return self.structured(op, [x, self.weights(weight)], init, attributes)

    def pool(self, x):
        kind, fill = self.pick(("max", "0xFF800000"), ("sum", "0.0"))
        x, kernel, sizes, attributes = self.window(x, fill)
        init = self.filled(self.shape(x[1][0], x[1][self.channel], *sizes), fill)
        layout = "nhwc" if self.channels_last else "nchw"
        y = self.structured(f"pooling_{layout}_{kind}", [x, self.empty(kernel)], init, attributes)
        if kind == "max":
            return y
        count = self.scalar(f"{kernel[0] * kernel[1]}.0")
        return self.elementwise([y], f"%y = arith.divf %a, {count} : f32")

    def normalize(self, x):
        channels = [x[1][self.channel]]
        return self.elementwise(
            [x, self.weights(channels), self.weights(channels, low=0.3)],
            "%s = arith.subf %a, %b : f32\n%r = math.rsqrt %c : f32\n%y = arith.mulf %s, %r : f32",
        )

    def activate(self, x):
        bound = self.scalar(self.pick("0.0", "0.0", "-0.5"))
        one = self.scalar("1.0")
        sigmoid = (
            f"%n = arith.negf %a : f32\n%e = math.exp %n : f32\n%d = arith.addf %e, {one} : f32\n"
        )
        body = self.pick(
            f"%y = arith.maximumf %a, {bound} : f32",
            f"%t = arith.cmpf ugt, %a, {bound} : f32\n%y = arith.select %t, %a, {bound} : f32",
            f"%t = arith.maximumf %a, {bound} : f32\n"
            f"%y = arith.minimumf %t, {self.scalar('2.0')} : f32",
            "%y = math.tanh %a : f32",
            f"{sigmoid}%y = arith.divf {one}, %d : f32",
            f"{sigmoid}%y = arith.divf %a, %d : f32",
        )
        return self.elementwise([x], body)

    def linear(self, x):
        """A batched product with a weight that is transposed, then broadcast."""
        batch, *inner, depth = x[1]
        rows, outputs = inner[0] * inner[1], self.pick(1, 7, depth)
        x = self.reshape("collapse", x, [[0], [1, 2], [3]], [batch, rows, depth])
        weight = self.weights([outputs, depth])
        weight = self.structured(
            "transpose", [weight], self.empty([depth, outputs]), "", "permutation = [1, 0]"
        )
        weight = self.structured(
            "broadcast", [weight], self.empty([batch, depth, outputs]), "", "dimensions = [0]"
        )
        y = self.structured("batch_matmul", [x, weight], self.filled([batch, rows, outputs]))
        y = self.elementwise([y, self.weights([outputs])], "%y = arith.addf %a, %b : f32")
        return self.reshape("expand", y, [[0], [1, 2], [3]], [batch, *inner, outputs])

    def overwrite(self, x):
        """An update that must not reach the other readers of `x`."""
        corner = self.weights([1, 1, 1, x[1][3]])
        return self.emit(
            f"tensor.insert_slice {corner[0]} into {x[0]}[0, 0, 0, 0] {corner[1]} [1, 1, 1, 1]"
            f" : {tensor_type(corner[1])} into {tensor_type(x[1])}",
            x[1],
        )

    def slice(self, x):
        offsets = [int(self.random.integers((size + 1) // 2)) for size in x[1]]
        steps = [self.pick(1, 1, 2) for _ in x[1]]
        shape = [len(range(o, n, s)) for o, n, s in zip(offsets, x[1], steps, strict=True)]
        return self.emit(
            f"tensor.extract_slice {x[0]}{offsets} {shape} {steps}"
            f" : {tensor_type(x[1])} to {tensor_type(shape)}",
            shape,
        )

    def pad(self, x):
        low, high = ([self.pick(0, 0, 1) for _ in range(4)] for _ in range(2))
        return self.padded(x, low, high, self.pick("0.0", "-0.75"))

    def transpose(self, x, order=None):
        order = order or [int(axis) for axis in self.random.permutation(4)]
        init = self.empty([x[1][axis] for axis in order])
        return self.structured("transpose", [x], init, "", f"permutation = {order}")

    def shuffle(self, x):
        batch, channels, height, width = x[1]
        r = 2 if channels % 4 == 0 else 1
        split = [batch, channels // r**2, r, r, height, width]
        x = self.reshape("expand", x, [[0], [1, 2, 3], [4], [5]], split)
        shape = [batch, split[1], height * r, width * r]
        x = self.transpose(x, [0, 1, 4, 2, 5, 3])
        return self.reshape("collapse", x, [[0], [1], [2, 3], [4, 5]], shape)

    def concat(self, x):
        axis = self.pick(1, 3)
        other = self.pick(x, self.activate(x), self.weights(x[1]))
        shape = [2 * size if i == axis else size for i, size in enumerate(x[1])]
        return self.emit(
            f"tensor.concat dim({axis}) {x[0]}, {other[0]}"
            f" : ({tensor_type(x[1])}, {tensor_type(x[1])}) -> {tensor_type(shape)}",
            shape,
        )

    def upsample(self, x):
        """Nearest, by 3/2."""
        shape = [size * 3 // 2 if i in self.spatial else size for i, size in enumerate(x[1])]
        body = "%two = arith.constant 2 : index\n%three = arith.constant 3 : index\n"
        for i in range(4):
            body += f"%i{i} = linalg.index {i} : index\n%m{i} = arith.muli %i{i}, %two : index\n"
            body += f"%s{i} = arith.divui %m{i}, %three : index\n"
        indices = ", ".join(f"%s{i}" if i in self.spatial else f"%i{i}" for i in range(4))
        iterators = ", ".join(['"parallel"'] * 4)
        return self.emit(
            "linalg.generic {indexing_maps = [affine_map<(a, b, c, d) -> (a, b, c, d)>],"
            f" iterator_types = [{iterators}]}}"
            f" outs({self.empty(shape)[0]} : {tensor_type(shape)}) {{\n^bb0(%o: f32):\n{body}"
            f"%y = tensor.extract {x[0]}[{indices}] : {tensor_type(x[1])}\n"
            f"linalg.yield %y : f32\n}} -> {tensor_type(shape)}",
            shape,
        )

    def gram(self, x):
        batch, rows, *inner = x[1]
        depth = inner[0] * inner[1]
        x = self.reshape("collapse", x, [[0], [1], [2, 3]], [batch, rows, depth])
        other = self.structured(
            "transpose", [x], self.empty([batch, depth, rows]), "", "permutation = [0, 2, 1]"
        )
        y = self.structured("batch_matmul", [x, other], self.filled([batch, rows, rows]))
        return self.reshape("expand", y, [[0], [1], [2, 3]], [batch, rows, 1, rows])

    def build(self):
        shape = self.shape(self.pick(1, 2), self.pick(1, 3, 4, 8), self.pick(5, 9), self.pick(1, 8))
        values = [("%x", shape)]
        values.append(self.conv(values[0]))
        steps = [self.conv] * 6 + [self.activate] * 3
        steps += [self.normalize, self.pool, self.linear, self.gram, self.overwrite]
        steps += [self.slice, self.pad, self.transpose, self.shuffle, self.concat, self.upsample]
        for _ in range(self.random.integers(4, 11)):
            x = self.pick(values[-1], values[-1], self.pick(*values))
            peers = [value for value in values if value[1] == x[1]]
            if self.random.random() < 0.2:
                operands = [x, self.pick(*peers)]
                op = self.pick("addf", "addf", "subf", "mulf")
                values.append(self.elementwise(operands, f"%y = arith.{op} %a, %b : f32"))
            else:
                values.append(self.pick(*steps)(x))
        values.append(self.pick(self.conv, self.linear, lambda x: x)(values[-1]))
        results = [values[-1], self.pick(*values[1:])][: self.pick(1, 2)]
        types = ", ".join(tensor_type(s) for _, s in results)
        body = "\n".join(self.lines)
        text = (
            f"func.func @main(%x: {tensor_type(shape)}) -> ({types}) {{\n{body}\n"
            f"return {', '.join(name for name, _ in results)} : {types}\n}}\n"
        )
        return text, self.random.normal(size=shape).astype(np.float32)


def write_graph(seed: int) -> np.ndarray:
    """Writes model.mlir, a recipe.yaml for it, and its input in x.npz. Returns that input."""
    text, x = Graph(seed).build()
    Path("model.mlir").write_text(text)
    write_recipe("recipe.yaml", RECIPES[seed % len(RECIPES)])
    np.savez("x.npz", x)
    return x
