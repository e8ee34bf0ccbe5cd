"""Float operators with random attributes: `float_operators.py SEED COUNT [FAMILY...]`.

Each family runs with symbolic axes at two sizes, and then with fixed ones.
"""

import sys
from collections.abc import Callable
from typing import Any

import numpy as np
from onnx import helper

from support.onnx_graphs import Graph, compare

F32 = np.float32
HUGE = 2**63 - 1


def _window(g: Graph, rank: int) -> dict[str, Any]:
    how = {"strides": g.integers(1, 3, rank), "kernel_shape": g.integers(2, 3, rank)}
    if g.choose(0, 0, 1):
        return how | {"auto_pad": g.choose("SAME_UPPER", "SAME_LOWER", "VALID")}
    return how | {"pads": g.integers(0, 1, 2 * rank), "dilations": g.integers(1, 2, rank)}


def _images(g: Graph) -> list[str]:
    return [g.input("n", 4, "w"), g.input("n", 4, "h", "w"), g.input("n", 4, 5, "h", "w")]


def convolutions(g: Graph, count: int) -> None:
    images = _images(g)
    for i in range(count):
        rank, group = i % 3 + 1, g.choose(1, 2, 4)
        x, how = images[rank - 1], _window(g, rank) | {"group": group}
        weight = g.floats(8, 4 // group, *how["kernel_shape"])
        g.attempt("Conv", x, weight, g.choose(None, g.floats(8)), **how)
        how["output_padding"] = [g.choose(0, stride - 1) for stride in how["strides"]]
        g.attempt(
            "ConvTranspose", x, g.floats(4, 2, *how["kernel_shape"]), g.floats(2 * group), **how
        )


def pools(g: Graph, count: int) -> None:
    images = _images(g)
    for i in range(count):
        x, how = images[i % 3], _window(g, i % 3 + 1)
        how["ceil_mode"] = int("pads" in how and g.choose(0, 1, 1))
        is_disputed = how["ceil_mode"] and max(how["dilations"]) > 1
        g.attempt("AveragePool", x, count_include_pad=0 if is_disputed else g.choose(0, 1), **how)
        g.attempt("MaxPool", x, outputs=g.choose(1, 2), storage_order=g.choose(0, 1), **how)


def resizes(g: Graph, count: int) -> None:
    x = g.input("n", 2, "h", "w")
    modes = ["half_pixel", "align_corners", "asymmetric", "pytorch_half_pixel"]
    modes += ["half_pixel_symmetric", "tf_crop_and_resize"]
    for i in range(3 * count):
        how = {"mode": ("nearest", "linear", "cubic")[i % 3], "axes": [2, 3]}
        how["coordinate_transformation_mode"] = g.choose(*modes)
        if how["mode"] == "nearest":
            how["nearest_mode"] = g.choose(
                "floor", "ceil", "round_prefer_floor", "round_prefer_ceil"
            )
        else:
            how["antialias"] = g.choose(0, 0, 1)
            how["exclude_outside"] = g.choose(0, 1) if how["mode"] == "cubic" else 0
        scales = F32([g.choose(0.5, 0.6, 1.5, 2, 2.3) for _ in range(2)])
        targets = g.choose((scales, None), (None, [g.choose(1, 4, 15), g.choose(3, 13, 20)]))
        region = (
            F32([0.1, 0.2, 0.9, 1.1]) if "crop" in how["coordinate_transformation_mode"] else None
        )
        g.attempt("Resize", x, region, *targets, extrapolation_value=7.0, **how)


def sampling(g: Graph, count: int) -> None:
    x, grid = g.input("n", 2, "h", "w"), g.input("n", 3, 5, 2)
    for i in range(count):
        how = {"mode": ("nearest", "linear", "cubic")[i % 3], "align_corners": g.choose(0, 1)}
        g.attempt(
            "GridSample", x, grid, padding_mode=g.choose("zeros", "border", "reflection"), **how
        )


def movement(g: Graph, count: int) -> None:
    x = g.input("n", "h", "w")
    for _ in range(count):
        ends = [[g.choose(-HUGE, -11, -3, -1, 0, 2, 8, HUGE) for _ in range(2)] for _ in range(2)]
        steps = [g.choose(1, 2, -1, -3) for _ in range(2)]
        g.attempt("Slice", x, *map(g.choose(list, g.given), [*ends, [-1, 1], steps]))
        mode = g.choose("constant", "edge", "reflect", "wrap")
        g.attempt(
            "Pad", x, g.choose(list, g.given)(g.integers(-2, 3, 4)), F32(5), [1, 2], mode=mode
        )
    g.returns(
        g.node("Reshape", g.node("Reshape", x, [0, -1]), g.node("Shape", g.node("Transpose", x)))
    )
    g.returns(g.node("Tile", x, [2, 1, 3]), *g.node("Split", x, axis=2, num_outputs=2, outputs=2))
    # An axis of a name of its own may turn out to be 1, and then it broadcasts.
    g.returns(g.node("Add", x, g.node("Slice", x, [0], g.given([1]), [1])))


def reshapes(g: Graph, count: int) -> None:
    """Chains that regroup symbolic axes, whose sizes the compiler must not confuse."""
    x = g.input("n", "h", 6, "w")
    factors = [g.node("Shape", x, start=axis, end=axis + 1) for axis in (0, 1, 3)]
    factors += [[2], [3], [1]]
    for _ in range(count):
        y = x
        for _ in range(3):
            sizes: list[Any] = []
            for index in g.choose(g.random.permutation(6), [0, 1, 3, 4, 5, 2]):
                merges = sizes and g.choose(0, 1)
                sizes.append(
                    g.node("Mul", sizes.pop(), factors[index]) if merges else factors[index]
                )
            if g.choose(0, 1):
                sizes[g.choose(0, -1)] = [-1]
            y = g.node("Reshape", y, g.node("Concat", *sizes, axis=0))
            y = g.node(g.choose("Identity", "Identity", "Neg", "Transpose"), y)
        g.returns(y)


def selection(g: Graph, count: int) -> None:
    x = g.node("Round", g.node("Mul", g.input("n", "h", "w"), F32(2)))
    for _ in range(count):
        how = {"axis": g.choose(1, -1), "largest": g.choose(0, 1)}
        g.attempt("TopK", x, [g.choose(1, 3, 7)], outputs=2, **how)
        g.attempt("CumSum", x, g.choose(0, 1, -1), exclusive=g.choose(0, 1), reverse=g.choose(0, 1))
    places = g.node("Transpose", g.node("NonZero", x))
    g.returns(g.node("ScatterND", x, places, g.node("Exp", g.node("GatherND", x, places))))
    flags = g.node("Gather", g.random.random(99) < 0.5, g.node("Cast", x, to=7))
    g.returns(g.node("Where", flags, x, F32(9)))
    g.returns(*g.node("Unique", x, sorted=0, outputs=4), g.node("ArgMax", x, axis=1))


def products(g: Graph, count: int) -> None:
    a, b, square = g.input("n", "h", 3, "w"), g.input("h", "w", 5), g.input(5, 5)
    for _ in range(count):
        how = {"alpha": 0.5, "beta": g.choose(0.0, 2.0), "transA": g.choose(0, 1)}
        g.attempt(
            "Gemm",
            square,
            g.floats(5, 5),
            g.choose(None, g.floats(5)),
            transB=g.choose(0, 1),
            **how,
        )
    g.returns(g.node("MatMul", a, b), g.node("MatMul", b, square), g.node("MatMul", b, g.floats(5)))
    g.returns(g.node("Einsum", a, b, square, equation="nhcw,hwk,kk->cn"))
    g.returns(g.node("Einsum", a, a, equation="...ij,...kj"))


def recurrence(g: Graph, count: int) -> None:
    x = g.input("h", "n", 3)
    lengths = g.input("n", make=lambda n: np.int32([5, 0][:n]))
    for i in range(count):
        op, gates, states = (("LSTM", 4, 2), ("GRU", 3, 1), ("RNN", 1, 1))[i % 3]
        how = {"direction": g.choose("forward", "reverse", "bidirectional"), "hidden_size": 4}
        ways = 1 + (how["direction"] == "bidirectional")
        inputs = [g.floats(ways, 4 * gates, width) / 2 for width in (3, 4)]
        inputs += [g.floats(ways, 8 * gates), g.choose(None, lengths)]
        inputs += [g.choose(None, g.input(ways, "n", 4)) for _ in range(states)]
        if op == "LSTM":
            inputs.append(g.choose(None, g.floats(ways, 12)))
            how["input_forget"] = g.choose(0, 1)
        if op == "GRU":
            how["linear_before_reset"] = g.choose(0, 1)
        g.attempt(op, x, *inputs, outputs=1 + states, clip=g.choose(None, 0.8), **how)


def control_flow(g: Graph, _: int) -> None:
    x, weight = g.input("h", 3), g.floats(3, 3)

    def grow(index: str, _: str, rows: str) -> list[str]:
        last = g.node("MatMul", g.node("Slice", rows, [-1], [HUGE]), weight)
        goes_on = g.node("Less", g.node("Size", rows), 50)
        return [goes_on, g.node("Concat", rows, last, axis=0), g.node("Tanh", last), index]

    body = g.body([(np.int64, []), (bool, []), (F32, [None, 3])], grow)
    for trips, condition in ((9, None), (None, True), (g.given(3), True), (g.given(30), True)):
        g.returns(*g.node("Loop", trips, condition, x, body=body, outputs=3))

    def append(index: str, _: str, rows: str) -> list[str]:
        return [g.node("Less", index, 1), g.node("SequenceInsert", rows, g.node("Neg", x))]

    body = g.body([(np.int64, []), (bool, []), (F32, [None, 3])], append)
    body.input[2].type.CopyFrom(helper.make_sequence_type_proto(body.input[2].type))
    for trips in (0, 1, HUGE):
        rows = g.node("Loop", trips, True, g.node("SequenceConstruct", x), body=body)
        g.returns(g.node("ConcatFromSequence", rows, axis=0))

    def add(total: str, row: str) -> list[str]:
        return [g.node("Add", total, row)] * 2

    how = {"num_scan_inputs": 1, "scan_input_directions": [1], "scan_output_axes": [1]}
    g.returns(*g.node("Scan", g.floats(3), x, body=g.body([(F32, [3])] * 2, add), outputs=2, **how))
    branches = {
        "then_branch": g.body([], lambda: [g.node("Concat", x, x, axis=0)]),
        "else_branch": g.body([], lambda: [g.node("MatMul", x, weight)]),
    }
    g.returns(g.node("If", g.node("Less", g.node("Size", x), 30), **branches))


def fused(g: Graph, _: int) -> None:
    x, row = g.input("n", "h", 8), g.floats(8)
    g.returns(
        g.node("ms.BiasGelu", x, row), g.node("ms.FastGelu", x, row), g.node("ms.QuickGelu", x)
    )
    g.returns(g.node("ms.FusedMatMul", x, x, transB=1, alpha=0.3))
    image, weight = g.input("n", 2, "h", 3), g.floats(2, 2, 1, 1)
    for name, numbers in (("Relu", None), ("Clip", [-0.5, 1.0]), ("HardSigmoid", [0.3, 0.4])):
        how = {"activation": name, "activation_params": numbers}
        g.returns(g.node("ms.FusedConv", image, weight, g.floats(2), g.choose(None, image), **how))
    how = {"transB": 1, "activation": "LeakyRelu", "activation_alpha": 0.3}
    g.returns(g.node("ms.FusedGemm", g.input("n", 5), g.floats(8, 5), row, **how))
    g.returns(g.node("ms.SkipLayerNormalization", x, g.node("Tanh", x), row, -row, row))
    g.returns(g.node("ms.SkipSimplifiedLayerNormalization", x, g.node("Tanh", x), row))
    ids = g.input("n", "h", make=lambda *shape: np.int32(g.random.integers(0, 2, shape)))
    tables = g.floats(5, 8), g.floats(12, 8), g.floats(2, 8)
    g.returns(*g.node("ms.EmbedLayerNormalization", ids, ids, *tables, row, row, ids, outputs=2))
    lengths = g.input("n", make=lambda n: np.int32([5, 2][:n]))
    for mask, causal in ((lengths, 0), (ids, 0), (None, 1)):
        how = {"num_heads": 2, "unidirectional": causal}
        g.returns(g.node("ms.Attention", x, g.floats(8, 24) / 3, g.floats(24), mask, **how))
        g.returns(g.node("ms.MultiHeadAttention", x, x, x, g.floats(24), mask, **how))
    angles = g.floats(40, 2)
    for interleaved in (0, 1):
        tables = np.cos(angles), np.sin(angles)
        g.returns(g.node("ms.RotaryEmbedding", x, [3], *tables, interleaved=interleaved))


def cached_attention(g: Graph, _: int) -> None:
    angles = g.floats(40, 8)
    for tokens, past in ((5, 0), (1, "h"), (3, "h")):
        inputs = [g.input(1, tokens, width) for width in (64, 32, 32)]
        inputs += [g.input(1, 2, past, 16) for _ in range(2)]
        total = g.node("Add", g.node("Shape", inputs[-1], start=2, end=3), [tokens])
        inputs += [g.node("Cast", g.node("Sub", total, [n]), to=6) for n in (1, 0)]
        how = {"num_heads": 4, "kv_num_heads": 2, "do_rotary": 1, "qk_output": 0}
        how |= (
            {"local_window_size": 4, "softcap": 2.0, "rotary_interleaved": 1} if tokens > 1 else {}
        )
        tables = np.cos(angles), np.sin(angles)
        g.returns(*g.node("ms.GroupQueryAttention", *inputs, *tables, outputs=3, **how))


FAMILIES: list[Callable[[Graph, int], None]] = [
    convolutions,
    pools,
    resizes,
    sampling,
    movement,
    reshapes,
    selection,
    products,
    recurrence,
    control_flow,
    fused,
    cached_attention,
]

for family in FAMILIES:
    if family.__name__ in sys.argv[3:] or not sys.argv[3:]:
        for fixed in (False, True):
            graph = Graph(2 * int(sys.argv[1]) + fixed)
            family(graph, int(sys.argv[2]))
            compare(graph, family.__name__ + "_fixed" * fixed, fixed=fixed)
