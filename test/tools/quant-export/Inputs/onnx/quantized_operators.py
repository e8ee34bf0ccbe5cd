"""Each way in which ONNX says that a layer is quantized: `quantized_operators.py [FAMILY...]`.

Where ONNX Runtime multiplies integers, the weights are unsigned or small: its kernels can saturate.
"""

import sys
from collections.abc import Callable
from typing import Any

import ml_dtypes
import numpy as np

from support.onnx_graphs import Graph, compare, print_kernels

F32, U8, I8 = np.float32, np.uint8, np.int8


def _rounded(g: Graph, x: Any, scale: Any, zero: Any, **how: Any) -> Any:
    return g.node(
        "DequantizeLinear", g.node("QuantizeLinear", x, scale, zero, **how), scale, zero, **how
    )


def _scales(g: Graph, *shape: int) -> Any:
    return g.random.uniform(0.001, 0.004, shape).astype(F32)


def _weight(g: Graph, shape: list[int], axis: int) -> Any:
    """Unsigned, with zero points on both sides of 128."""
    zeros = g.random.integers(100, 156, shape[axis]).astype(U8)
    return g.node(
        "DequantizeLinear", g.codes(U8, *shape), _scales(g, shape[axis]), zeros, axis=axis
    )


def _nibbles(g: Graph, dtype: Any, *shape: int) -> Any:
    limits = ml_dtypes.iinfo(dtype)
    return g.random.integers(limits.min, limits.max + 1, shape).astype(dtype)


def qdq(g: Graph) -> None:
    image = _rounded(g, g.input("n", 4, "h", "w"), F32(0.03), U8(131))
    g.returns(
        g.node(
            "Conv",
            image,
            _weight(g, [6, 2, 3, 3], 0),
            group=2,
            auto_pad="SAME_UPPER",
            strides=[2, 2],
        )
    )
    g.returns(
        g.node("ConvTranspose", image, _weight(g, [4, 3, 4, 4], 1), strides=[2, 2], pads=[1] * 4)
    )
    volume = _rounded(g, g.input("n", 2, 5, "h", "w"), F32(0.03), I8(-7))
    g.returns(g.node("Conv", volume, _weight(g, [4, 2, 3, 2, 2], 0), pads=[1, 0, 1, 1, 1, 0]))
    x = g.input("n", "h", 24)
    pair = _rounded(g, g.floats(24, 200) / 8, _scales(g, 200), np.zeros(200, I8), axis=1)
    for zero, scale in (
        (np.int16(5), 2e-4),
        (np.uint16(30000), 2e-4),
        (np.array(3, ml_dtypes.uint4), 0.4),
    ):
        g.returns(g.node("MatMul", _rounded(g, x, F32(scale), zero), pair))
    narrow = g.node("DequantizeLinear", _nibbles(g, ml_dtypes.int4, 5, 24), _scales(g, 5), axis=0)
    rows = g.node("Flatten", _rounded(g, x, F32(0.03), I8(0)), axis=2)
    g.returns(g.node("Gemm", rows, narrow, g.floats(5), transB=1, alpha=0.5))


def weights_alone(g: Graph) -> None:
    x = g.input("n", "h", 40)
    g.returns(g.node("MatMul", x, _weight(g, [40, 7], 1)))
    for dtype in (ml_dtypes.int4, ml_dtypes.uint4, I8):
        stored = _nibbles(g, dtype, 40, 7), _scales(g, 3, 7), _nibbles(g, dtype, 3, 7)
        g.returns(g.node("MatMul", x, g.node("DequantizeLinear", *stored, axis=0, block_size=16)))
    zeros = _nibbles(g, ml_dtypes.int4, 200, 3)
    pair = _rounded(g, g.floats(200, 40) / 99, _scales(g, 200, 3), zeros, axis=1, block_size=15)
    g.returns(g.node("MatMul", x, g.node("Transpose", pair)))
    ids = g.input("n", "h", make=lambda *shape: g.random.integers(-9, 9, shape))
    table = _nibbles(g, ml_dtypes.int4, 9, 32)
    g.returns(g.node("ms.GatherBlockQuantized", table, ids, _scales(g, 9, 2), block_size=16))


def n_bits(g: Graph) -> None:
    x = g.input("n", "h", 40)

    def product(bits: int, *more: Any) -> None:
        stored = g.codes(U8, 6, 3, 2 * bits), _scales(g, 6, 3) * g.choose(1, -1)
        g.returns(g.node("ms.MatMulNBits", x, *stored, *more, K=40, N=6, bits=bits, block_size=16))

    for bits in (2, 4, 8):
        product(bits, g.codes(U8, 6, (3 * bits + 7) // 8))
    product(4, None, None, g.floats(6))
    product(4, g.floats(6, 3) + 8)
    product(4, None, g.random.permutation(np.int32(np.arange(40) // 16)))


def qoperators(g: Graph) -> None:
    def grid(scale: float) -> tuple[Any, Any]:
        return F32(scale), U8(g.integers(100, 150, 1)[0])

    a, b, c = grid(0.03), grid(0.031), grid(0.057)
    x = g.node("QuantizeLinear", g.input("n", 4, "h", "w"), *a)
    weight = g.codes(U8, 4, 4, 3, 3), _scales(g, 4), U8([121] * 4)
    y = g.node("QLinearConv", x, *a, *weight, *b, np.int32([900, -4000, 0, 77]), pads=[1] * 4)
    g.returns(y, g.node("MaxPool", x, kernel_shape=[2, 2], strides=[2, 2]))
    for op in ("Add", "Mul"):
        g.returns(g.node(f"ms.QLinear{op}", x, *a, x, *b, *c))
    g.returns(g.node("ms.QLinearSigmoid", x, *a, F32(1 / 256), U8(0)))
    g.returns(g.node("ms.QLinearLeakyRelu", x, *a, *b, alpha=0.2))
    g.returns(g.node("ms.QLinearAveragePool", x, *a, *b, kernel_shape=[3, 3], pads=[1] * 4))
    g.returns(g.node("ms.QLinearGlobalAveragePool", x, *a, *b, channels_last=0))
    g.returns(g.node("ms.QLinearSoftmax", x, *a, F32(1 / 256), U8(0), axis=1, opset=13))
    g.returns(g.node("ms.QLinearConcat", *c, x, *a, x, *b, axis=1))
    rows = g.node("QuantizeLinear", g.input("n", "h", 16), *a)
    matrix = g.codes(U8, 16, 5), _scales(g, 5), g.codes(U8, 5)
    g.returns(g.node("QLinearMatMul", rows, *a, *matrix, *c))
    g.returns(
        g.node("QLinearMatMul", rows, *a, g.node("Transpose", rows, perm=[0, 2, 1]), *b, *grid(0.2))
    )
    flat, bias = g.node("Flatten", rows, axis=2), np.int32(g.integers(-5000, 5000, 5))
    g.returns(g.node("ms.QGemm", flat, *a, *matrix, bias, alpha=0.5))


def dynamic(g: Graph) -> None:
    def scaled(sums: str, scale: str) -> None:
        g.returns(g.node("Mul", g.node("Cast", sums, to=1), scale))

    x = g.node("Add", g.input("n", "h", 24), F32(1.5))
    codes, scale, zero = g.node("DynamicQuantizeLinear", x, outputs=3)
    scaled(g.node("MatMulInteger", codes, g.codes(I8, 24, 5) // 2, zero), scale)
    scaled(g.node("MatMulInteger", codes, g.codes(U8, 24, 5), zero, g.codes(U8, 5)), scale)
    other, _, other_zero = g.node("DynamicQuantizeLinear", g.input("n", 24, "w"), outputs=3)
    scaled(g.node("MatMulInteger", codes, other, zero, other_zero), scale)
    weight = g.codes(U8, 24, 5), _scales(g, 5), g.codes(U8, 5)
    g.returns(g.node("ms.DynamicQuantizeMatMul", x, *weight, g.floats(5)))
    codes, scale, zero = g.node("DynamicQuantizeLinear", g.input("n", 4, "h", "w"), outputs=3)
    how = {"pads": [1, 2, 0, 1], "strides": [2, 1], "group": 2}
    scaled(g.node("ConvInteger", codes, g.codes(U8, 6, 2, 3, 3), zero, U8(140), **how), scale)


def exact_sums(g: Graph) -> None:
    """These exceed 2^24, and so do not fit f32."""
    x = g.input("h", 600, make=lambda *shape: g.codes(U8, *shape) | 224)
    g.returns(g.node("MatMulInteger", x, g.codes(U8, 600, 5) | 224, g.given(U8(1))))
    image = g.input("n", 56, "h", 4, make=lambda *shape: g.codes(U8, *shape) | 224)
    g.returns(g.node("ConvInteger", image, g.codes(U8, 3, 56, 3, 3) | 224, pads=[1] * 4))


def recurrent(g: Graph) -> None:
    weights = [g.codes(U8, 2, depth, 16) for depth in (6, 4)]
    grids = [each for _ in weights for each in (_scales(g, 2), U8([120, 133]))]
    inputs = g.input("h", 1, 6), *weights, g.floats(2, 32), *[None] * 4, *grids
    g.returns(g.node("ms.DynamicQuantizeLSTM", *inputs, direction="bidirectional", hidden_size=4))


def transformer(g: Graph) -> None:
    ids = g.input("n", "h", make=lambda *shape: np.int32(g.random.integers(0, 2, shape)))
    stored = [g.codes(U8, *shape) for shape in ((5, 8), (12, 8), (2, 8), (8,), (8,))]
    grids = [*map(F32, _scales(g, 5)), *g.codes(U8, 5)]
    g.returns(*g.node("ms.QEmbedLayerNormalization", ids, ids, *stored, ids, *grids, outputs=2))
    x = g.input("n", "h", 8)
    codes, scale, zero = g.node("DynamicQuantizeLinear", x, outputs=3)
    inputs = (
        codes,
        g.codes(U8, 8, 24),
        g.floats(24),
        scale,
        _scales(g, 24),
        ids,
        zero,
        g.codes(U8, 24),
    )
    g.returns(g.node("ms.QAttention", *inputs, num_heads=2))
    for kind in (0, 1):
        how = {"K": 8, "N": 6, "block_size": 16, "quant_type": kind}
        g.returns(g.node("ms.MatMulBnb4", x, g.codes(U8, 24), _scales(g, 3), **how))


def half(g: Graph) -> None:
    f16 = np.float16
    x = g.input("n", "h", 32, make=lambda *shape: f16(g.floats(*shape)))
    weight = g.node("DequantizeLinear", g.codes(I8, 32, 6), f16(_scales(g, 6)), axis=1)
    g.returns(
        g.node("MatMul", _rounded(g, x, f16(0.03), I8(3)), weight), g.node("MatMul", x, weight)
    )
    stored = g.codes(U8, 2100, 2, 8), f16(_scales(g, 2100, 2))
    g.returns(g.node("ms.MatMulNBits", x, *stored, K=32, N=2100, bits=4, block_size=16))
    stored = _nibbles(g, ml_dtypes.int4, 32, 2100), f16(_scales(g, 2, 2100))
    g.returns(g.node("MatMul", x, g.node("DequantizeLinear", *stored, axis=0, block_size=16)))


# Each with the step by which a rounded tie may move a result.
FAMILIES: dict[Callable[[Graph], None], float] = {
    qdq: 0,
    weights_alone: 0,
    n_bits: 0,
    qoperators: 1,
    dynamic: 0,
    exact_sums: 0,
    recurrent: 0,
    transformer: 0,
    half: 0,
}

for family, step in FAMILIES.items():
    for word in sys.argv[1:]:
        if word.removesuffix("_fixed") == family.__name__:
            graph = Graph(0)
            family(graph)
            compare(graph, word, fixed=word.endswith("_fixed"), step=step)
            print_kernels(word)
