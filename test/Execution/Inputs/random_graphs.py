"""Checks seeded random networks at every stage against stock MLIR.

Usage: random_graphs.py FOLDER FIRST_SEED COUNT
"""

import sys
from pathlib import Path

import numpy as np
from upstream import assert_close, constant, run, run_ours, run_upstream, tensor_type


class Graph:
    """Builds a function on rank-4 tensors. A value is a pair of name and shape."""

    def __init__(self, seed):
        self.random = np.random.default_rng(seed)
        self.lines = []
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
        return self.emit(constant(self.random.uniform(low, 1, shape).astype(np.float32)), shape)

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
        padded = self.emit(
            f"tensor.pad {x[0]} low{low} high{high} {{\n"
            "^bb0(%i: index, %j: index, %k: index, %l: index):\n"
            f"tensor.yield {self.scalar(fill)} : f32\n}}"
            f" : {tensor_type(x[1])} to {tensor_type(shape)}",
            shape,
        )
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

    def conv(self, x):
        x, kernel, sizes, attributes = self.window(x, "0.0")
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
        body = self.pick(
            f"%y = arith.maximumf %a, {bound} : f32",
            f"%t = arith.cmpf ugt, %a, {bound} : f32\n%y = arith.select %t, %a, {bound} : f32",
            f"%t = arith.maximumf %a, {bound} : f32\n"
            f"%y = arith.minimumf %t, {self.scalar('2.0')} : f32",
            "%y = math.tanh %a : f32",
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
        steps = [self.conv] * 3 + [self.activate] * 2
        steps += [self.normalize, self.pool, self.linear, self.gram, self.overwrite]
        for _ in range(self.random.integers(3, 9)):
            x = self.pick(values[-1], values[-1], self.pick(*values))
            peers = [value for value in values if value[1] == x[1]]
            if self.random.random() < 0.2:
                operands = [x, self.pick(*peers)]
                values.append(self.elementwise(operands, "%y = arith.addf %a, %b : f32"))
            else:
                values.append(self.pick(*steps)(x))
        results = [values[-1], self.pick(*values[1:])][: self.pick(1, 2)]
        types = ", ".join(tensor_type(s) for _, s in results)
        body = "\n".join(self.lines)
        text = (
            f"func.func @main(%x: {tensor_type(shape)}) -> ({types}) {{\n{body}\n"
            f"return {', '.join(name for name, _ in results)} : {types}\n}}\n"
        )
        return text, self.random.normal(size=shape).astype(np.float32)


def sqnr(actual, expected):
    actual, expected = np.concatenate(actual), np.concatenate(expected)
    return 10 * np.log10((np.sum(expected**2) + 1e-20) / (np.sum((actual - expected) ** 2) + 1e-30))


def check(seed, folder):
    text, x = Graph(seed).build()
    model, quantized, other = (folder / f"{name}.mlir" for name in ("model", "quantized", "other"))
    model.write_text(text)
    expected = run_upstream(model, "main", [x])
    assert_close(run_ours(model, "main", [x], folder), expected, f"float, seed {seed}")

    scheme = ["W8A8", "W8A8", "W8A8 per-channel=false", "W8A8_DYNAMIC"][seed % 4]
    annotate = f"--quant-annotate=scheme={scheme}"
    once = run("quant-opt", model, "--quant-prepare", annotate)
    assert run("quant-opt", annotate, stdin=once) == once, f"annotating twice, seed {seed}"

    run(
        "quant-opt",
        model,
        f"--quantize=scheme={scheme} calibration={folder}/in.npz",
        "-o",
        quantized,
    )
    ours = run_ours(quantized, "main", [x], folder, "--threads=1")
    assert sqnr(ours, expected) > 15, f"int8 against float, seed {seed}"
    # Kernels sum exactly and Q/DQ form sums floats, so a tie may round apart.
    assert sqnr(ours, run_upstream(quantized, "main", [x])) > 45, f"Q/DQ form, seed {seed}"

    stage = ["--quant-fuse", "--quant-lower"][seed // 4 % 2]
    cleanup = ["--canonicalize", "--cse"]
    run("quant-opt", quantized, *cleanup, stage, *cleanup, "--emit-bytecode", "-o", other)
    for a, b in zip(run_ours(other, "main", [x], folder, "--threads=3"), ours, strict=True):
        np.testing.assert_array_equal(a, b, err_msg=f"after {stage}, seed {seed}")


def main():
    folder, first, count = Path(sys.argv[1]), int(sys.argv[2]), int(sys.argv[3])
    folder.mkdir(exist_ok=True)
    for seed in range(first, first + count):
        check(seed, folder)
    print(count, "graphs agree")


if __name__ == "__main__":
    main()
