"""Writes ONNX files for the tests of the command, into the working folder."""

import ml_dtypes
import numpy as np
import onnx
from graphs import Graph
from onnx import helper

F32 = np.float32


def unsupported() -> Graph:
    g = Graph(0)
    x = g.input(2, 3)
    y = g.node("example.Mystery", g.node("example.Mystery", x))
    inner = g.body([], lambda: [g.node("TfIdfVectorizer", y)])
    g.returns(g.node("If", g.node("Cast", y, to=9), then_branch=inner, else_branch=inner))
    g.returns(g.node("Relu", y, slope=0.5), g.node("Pad", x, [1] * 4, mode="spiral"))
    g.returns(g.node("QuantizeLinear", x, F32(1), np.zeros((), ml_dtypes.float8_e4m3fn)))
    g.returns(g.node("MatMul", x, x), g.node("Conv", x))
    g.node("example.Unread", x)
    return g


def random() -> Graph:
    g = Graph(0)
    x = g.input(100, 100)
    g.returns(g.node("Exp", x), g.node("Neg", g.node("RandomNormalLike", x, mean=3.0, scale=2.0)))
    g.returns(g.node("RandomUniformLike", x, low=1.0, high=2.0))
    return g


def tokens() -> Graph:
    """Quantized, with no float input, and so deep that some code is rounded the other way."""
    g = Graph(0)
    ids = g.input("n", "h", make=lambda *shape: g.random.integers(0, 9, shape))
    mask = g.input("n", "h", make=lambda *shape: g.random.integers(0, 2, shape))
    places = g.node("Slice", g.floats(40, 64), [0], g.node("Shape", ids, start=1))
    x = g.node("Add", g.node("Gather", g.floats(9, 64), g.node("Add", ids, mask)), places)
    for _ in range(6):
        codes, scale, zero = g.node("DynamicQuantizeLinear", x, outputs=3)
        sums = g.node("Cast", g.node("MatMulInteger", codes, g.codes(np.int8, 64, 64), zero), to=1)
        x = g.node("Gelu", g.node("LayerNormalization", g.node("Mul", sums, scale), g.floats(64)))
    g.returns(x)
    return g


def image() -> Graph:
    """Its window does not fit an image of size 1, and its weight is an argument."""
    g = Graph(0)
    g.returns(g.node("Conv", g.input("n", 2, "h", "w"), g.input(3, 2, 5, 5)))
    return g


def shaped() -> Graph:
    """No example can guess the shape."""
    g = Graph(0)
    g.returns(g.node("Reshape", g.input(6, 35), g.given([210])))
    return g


def flattened() -> Graph:
    """Only an image of 5 by 7 fits."""
    g = Graph(0)
    g.returns(g.node("MatMul", g.node("Flatten", g.input("n", "h", "w")), g.floats(35, 2)))
    return g


def nibbles() -> Graph:
    """A byte of this input holds no more than 15."""
    g = Graph(0)
    g.returns(g.node("DequantizeLinear", g.given(np.ones(8, ml_dtypes.uint4)), F32(0.5)))
    return g


def nested() -> onnx.ModelProto:
    """Has a function whose attribute is its caller's, nodes out of order, and an awkward name."""
    g = Graph(0)
    g.returns(g.node("local.Leak", g.node("Neg", g.input(8)), slope=0.25))
    g.nodes[-1].name = 'a "name"\\ with 100%v1 é'
    g.nodes.reverse()
    leak = helper.make_node("LeakyRelu", ["a"], ["b"], name="inner")
    leak.attribute.append(helper.make_attribute_ref("alpha", onnx.AttributeProto.FLOAT))
    leak.attribute[0].ref_attr_name = "slope"
    model = g.model()
    function = helper.make_function(
        "local", "Leak", ["a"], ["b"], [leak], model.opset_import, ["slope"]
    )
    model.functions.append(function)
    model.opset_import.append(helper.make_opsetid("local", 1))
    return model


for make in (unsupported, random, tokens, image, shaped, flattened, nibbles):
    onnx.save(make().model(), f"{make.__name__}.onnx")
onnx.save(nested(), "nested.onnx")
onnx.save(tokens().model(), "apart.onnx", save_as_external_data=True, location="apart.data")
np.savez("long.npz", x1=np.zeros((1, 41), int), x2=np.zeros((1, 41), int))
np.savez("unequal.npz", x1=np.zeros((1, 4), int), x2=np.zeros((1, 5), int))
np.savez("square.npz", x1=np.zeros((100, 100), F32))
