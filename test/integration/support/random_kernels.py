"""Seeded functions of qkernel ops, with random shapes and encodings."""

import numpy as np

from support.ir import constant, tensor_type

STORAGES = [(8, -128, 127)] * 3 + [(8, 0, 255), (8, -127, 127), (16, -32768, 32767), (16, 0, 65535)]


class Kernels:
    """One function that returns the results of several kernels, widened to f32 or i32."""

    def __init__(self, seed):
        self.random = np.random.default_rng(seed)
        self.lines, self.arguments, self.inputs, self.results = [], [], [], []

    def pick(self, *choices):
        return choices[self.random.integers(len(choices))]

    def emit(self, text):
        self.lines.append(f"%v{len(self.lines)} = {text}")
        return f"%v{len(self.lines) - 1}"

    def encoding(self, scale, rounds=False):
        bits, low, high = self.pick(*STORAGES)
        zero_point = self.pick(
            low, high, (low + high + 1) // 2, int(self.random.integers(low, high))
        )
        scale = np.float32(scale * self.pick(1, self.random.uniform(0.5, 2)) / 2 ** (bits - 8))
        rounding = self.pick("", "", ", divide = true", ", rounding = away") if rounds else ""
        text = (
            f"#qkernel.encoding<scale = {scale:.9e} : f32, zero_point = {zero_point},"
            f" min = {low}, max = {high}, bits = {bits}{rounding}>"
        )
        return text, bits, low, high

    def argument(self, array, element, dynamic=()):
        shape = ["?" if axis in dynamic else size for axis, size in enumerate(array.shape)]
        self.arguments.append(f"%x{len(self.inputs)}: {tensor_type(shape, element)}")
        self.inputs.append(array)
        return f"%x{len(self.inputs) - 1}", tensor_type(shape, element)

    def codes(self, shape, dynamic=()):
        text, bits, low, high = self.encoding(0.125)
        codes = self.random.integers(low, high + 1, shape).astype(f"i{bits // 8}")
        return self.argument(codes, f"i{bits}", dynamic), text

    def constant(self, array):
        return self.emit(constant(array)), constant(array).rsplit(" : ", 1)[1]

    def finish(self, head, operands, attributes, shape, dynamic, epilogue=True, element=None):
        if epilogue and self.pick(True, False):
            residual, encoding = self.codes(shape, dynamic)
            if self.pick(True, False):
                attributes.append(f"residual_encoding = {encoding}")
            else:
                values = self.random.normal(size=shape).astype(np.float32)
                residual = self.argument(values, "f32", dynamic)
            head += f" residual {residual[0]}"
            operands.append(residual)
        if epilogue and self.pick(True, False):
            attributes.append(f"clamp = array<f32: {self.pick('0.0', '-3.3')}, 60.0>")
        if not element and self.pick(True, True, False):
            encoding, bits, _, _ = self.encoding(0.5, rounds=True)
            attributes.append(f"output_encoding = {encoding}")
            element = f"i{bits}"
        shape = ["?" if axis in dynamic else size for axis, size in enumerate(shape)]
        result = tensor_type(shape, element or "f32")
        types = ", ".join(operand[1] for operand in operands)
        value = self.emit(f"qkernel.{head} {{{', '.join(attributes)}}} : ({types}) -> {result}")
        # mlir-runner prints integers in full, but floats to six digits.
        cast = "extsi" if element else "bitcast"
        wide = tensor_type(shape, "i32")
        self.results.append((self.emit(f"arith.{cast} {value} : {result} to {wide}"), wide))

    def weights(self, x, shape, integer_bias=True):
        limit, dtype = self.pick((128, "i1"), (128, "i1"), (255, "i2"))
        weight = self.constant(self.random.integers(-limit, limit, shape).astype(dtype))
        factors = self.pick(np.ones(shape[0]), self.random.uniform(0.5, 2, shape[0]))
        scales = self.constant((factors / 128).astype(np.float32))
        head, operands = f"{x[0]}, {weight[0]} scales {scales[0]}", [x, weight, scales]
        kind = self.pick("", "f4", "i4" if integer_bias else "")
        if kind:
            bias = self.constant(
                self.random.normal(0, 3 if kind == "f4" else 999, shape[0]).astype(kind)
            )
            head += f" bias {bias[0]}"
            operands.append(bias)
        return head, operands

    def linear(self):
        rows, depth, columns = (
            self.pick([], [5], [2, 3]),
            self.pick(1, 19, 700),
            self.pick(1, 7, 70),
        )
        dynamic = self.pick((), range(len(rows)))
        x, encoding = self.codes([*rows, depth], dynamic)
        head, operands = self.weights(x, [columns, depth])
        self.finish(
            f'linear "l" {head}',
            operands,
            [f"input_encoding = {encoding}"],
            [*rows, columns],
            dynamic,
        )

    def dynamic_linear(self):
        x, floats = self.argument(self.random.normal(size=[3, 21]).astype(np.float32), "f32")
        types = ["tensor<3x21xi8>", "tensor<3xf32>"]
        self.lines.append(f"%q:2 = qkernel.quantize_rows {x} : ({floats}) -> ({', '.join(types)})")
        head, operands = self.weights(("%q#0", types[0]), [5, 21], integer_bias=False)
        self.finish(
            f'linear "d" {head} row_scales %q#1', [*operands, ("%q#1", types[1])], [], [3, 5], ()
        )

    def window(self, kernel):
        strides, dilations = ([self.pick(1, 1, 2) for _ in range(2)] for _ in range(2))
        padding = [int(self.random.integers(max(size, 1))) for size in kernel * 2]
        sizes = [
            (7 + padding[i] + padding[i + 2] - dilations[i] * (size - 1) - 1) // strides[i] + 1
            if size
            else 1
            for i, size in enumerate(kernel)
        ]
        lists = {"strides": strides, "dilations": dilations, "padding": padding}
        return [f"{key} = array<i64: {str(value)[1:-1]}>" for key, value in lists.items()], sizes

    def conv(self):
        groups, depth, outputs = self.pick((1, 3, 18), (1, 40, 2), (5, 1, 1), (2, 3, 2), (3, 1, 2))
        kernel, dynamic = [self.pick(1, 2, 3) for _ in range(2)], self.pick((), (0, 1, 2))
        attributes, sizes = self.window(kernel)
        x, encoding = self.codes([2, 7, 7, groups * depth], dynamic)
        head, operands = self.weights(x, [groups * outputs, *kernel, depth])
        attributes += [f"groups = {groups}", f"input_encoding = {encoding}"]
        self.finish(
            f'conv2d "c" {head}', operands, attributes, [2, *sizes, groups * outputs], dynamic
        )

    def matmul(self):
        depth, dynamic = self.pick(1, 33), self.pick((), (0, 1, 2))
        (lhs, left), (rhs, right) = (self.codes(s, dynamic) for s in ([2, 3, depth], [2, depth, 5]))
        attributes = [f"lhs_encoding = {left}", f"rhs_encoding = {right}"]
        self.finish(f'matmul "m" {lhs[0]}, {rhs[0]}', [lhs, rhs], attributes, [2, 3, 5], dynamic)

    def pool(self, kind):
        kernel, dynamic = [self.pick(0, 2, 3) for _ in range(2)], self.pick((), (0, 1, 2))
        attributes, sizes = self.window(kernel)
        x, encoding = self.codes([2, 7, 7, 5], dynamic)
        attributes += [f"kernel = array<i64: {str(kernel)[1:-1]}>", f"input_encoding = {encoding}"]
        element = x[1].rsplit("x", 1)[1][:-1] if kind == "max" else None
        attributes += [] if element else ["divisor = 6.0 : f32"]
        head = f'{kind}_pool2d "p" {x[0]}'
        self.finish(head, [x], attributes, [2, *sizes, 5], dynamic, False, element)

    def lookup(self):
        x = self.argument(np.arange(256).astype("i1"), "i8")
        table = self.constant(self.random.integers(-128, 128, 256).astype("i1"))
        attributes = ["output_encoding = #qkernel.encoding<scale = 1.0 : f32>"]
        self.finish(
            f'lookup "t" {x[0]}, {table[0]}', [x, table], attributes, [256], (), False, "i8"
        )

    def build(self):
        for add in [self.linear, self.conv] * 2 + [self.dynamic_linear, self.matmul, self.lookup]:
            add()
        self.pool("max")
        self.pool("avg")
        values, types = (", ".join(part) for part in zip(*self.results, strict=True))
        body = "\n".join(self.lines)
        head = f"func.func @main({', '.join(self.arguments)}) -> ({types})"
        return f"{head} {{\n{body}\nreturn {values} : {types}\n}}\n"
