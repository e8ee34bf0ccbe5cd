"""Writes ONNX files for the tests of the command, into the working folder."""

from pathlib import Path

import ml_dtypes
import numpy as np
import onnx
from onnx import helper

from support.onnx_graphs import Graph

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
    body = g.body([(np.int64, []), (bool, [])], lambda _, on: [on, g.node("RandomNormalLike", x)])
    trips = g.node("Loop", 4, None, body=body)
    g.returns(g.node("Add", g.node("ReduceSum", trips, [0]), F32(5)))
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
    """No example can guess the lengths, though ONNX's reference evaluator takes any."""
    g = Graph(0)
    g.returns(*g.node("Split", g.input(6, 35), g.given([2, 4]), outputs=2))
    return g


def flattened() -> Graph:
    """Only an image of about 28 by 28 fits."""
    g = Graph(0)
    pooled = g.node("MaxPool", g.input("n", 1, "h", "w"), kernel_shape=[4, 4], strides=[4, 4])
    g.returns(g.node("MatMul", g.node("Flatten", pooled), g.floats(49, 2)))
    return g


def cached() -> Graph:
    """The mask is as long as the past and the new tokens together."""
    g = Graph(0)
    keys = g.node("Concat", g.input("n", "h", 4), g.input("n", "w", 4), axis=1)
    g.returns(g.node("MatMul", g.input("n", 1, 17), keys))
    g.inputs[-1].type.tensor_type.shape.dim[2].dim_param = "h + w"
    return g


def lengthy() -> Graph:
    """No search goes as far as this length."""
    g = Graph(0)
    g.returns(g.node("Reshape", g.input("h"), [2, 5000]))
    return g


def dilated() -> Graph:
    """ONNX Runtime loads this, and then cannot run it."""
    g = Graph(0)
    how = {"auto_pad": "SAME_UPPER", "dilations": [2, 2]}
    g.returns(g.node("Conv", g.input(1, 1, 8, 8), g.floats(1, 1, 2, 2), **how))
    return g


def signed() -> Graph:
    """Has signed weights in a branch and in an attention, and one result twice."""
    g = Graph(0)
    codes, scale, zero = g.node("DynamicQuantizeLinear", g.input(1, 8, 64), outputs=3)
    weight = g.codes(np.int8, 64, 192)
    branch = g.body([], lambda: [g.node("MatMulInteger", codes, weight)])
    g.returns(*[g.node("If", g.given(True), then_branch=branch, else_branch=branch)] * 2)
    inputs = codes, weight, g.floats(192), scale, F32(0.002), None, zero, np.int8(0)
    g.returns(g.node("ms.QAttention", *inputs, num_heads=2, do_rotary=0))
    return g


def old() -> Graph:
    """In operator set 6, a vector broadcasts along the axis that an attribute or `PRelu` means."""
    g = Graph(0, opset=6)
    x, vector = g.input("n", 3, 3), F32([1, 2, 3])
    g.returns(g.node("PRelu", x, vector), g.node("Add", x, vector, broadcast=1, axis=1))
    g.returns(g.node("Mul", x, vector, broadcast=1))
    g.inputs += [helper.make_tensor_value_info(c.name, 1, c.dims) for c in g.constants]
    x, column = g.samples[0][x], vector[:, None]
    np.savez("old.in.npz", **g.samples[0])
    results = np.where(x < 0, x * column, x), x + column, x * vector
    np.savez("old.expected.npz", **dict(zip(g.outputs, results, strict=True)))
    return g


def deep() -> Graph:
    """Computes a size in more steps than Python has frames."""
    g = Graph(0)
    size = g.node("Shape", g.input("h"))
    for _ in range(600):
        size = g.node("Add", g.node("Div", size, [2]), [3])
    g.returns(g.node("ConstantOfShape", size))
    return g


def endless() -> Graph:
    """Only the data ends this loop, so it cannot be unrolled."""
    g = Graph(0)
    x, flag = g.input(2), g.given(True)
    inputs = [(np.int64, []), (bool, []), (F32, [2])]
    body = g.body(inputs, lambda _, __, rows: [flag, g.node("SequenceInsert", rows, x)])
    rows = g.node("Loop", 2**63 - 1, True, g.node("SequenceEmpty"), body=body)
    g.returns(g.node("ConcatFromSequence", rows, axis=0))
    return g


def save_as_cached(name: str, data: str) -> None:
    """Lays a model out as Hugging Face's cache does, with a link to its weights in `data`."""
    folder = Path(name)
    for each in (folder / "blobs", folder / "snapshot", (folder / data).parent):
        each.mkdir(parents=True, exist_ok=True)
    model, weights = folder / "snapshot/model.onnx", folder / "snapshot/model.data"
    onnx.save(tokens().model(), model, save_as_external_data=True, location=weights.name)
    for link, target in ((model, "blobs/graph"), (weights, data)):
        link.rename(folder / target)
        link.symlink_to(Path("..", target))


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
    # A branch may use a name that the graph around it defines later.
    branch = g.body([], lambda: [g.node("Neg", g.outputs[0])])
    g.returns(g.node("Exp", g.node("If", g.given(True), then_branch=branch, else_branch=branch)))
    g.nodes[-1].output[0] = g.outputs[-1] = branch.output[0].name
    g.nodes[:2] = g.nodes[1::-1]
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


GRAPHS = [unsupported, random, tokens, image, shaped, flattened, cached, lengthy, dilated, signed]
for make in (*GRAPHS, old, deep, endless, nibbles):
    onnx.save(make().model(), f"{make.__name__}.onnx")
onnx.save(nested(), "nested.onnx")
for name in ("apart", "lost", "cut"):
    save_as_cached(name, "blobs/weights")
save_as_cached("astray", "elsewhere/weights")
Path("lost/blobs/weights").unlink()
Path("cut/blobs/weights").write_bytes(b"cut")
np.savez("long.npz", x1=np.zeros((1, 41), int), x2=np.zeros((1, 41), int))
np.savez("unequal.npz", x1=np.zeros((1, 4), int), x2=np.zeros((1, 5), int))
np.savez("square.npz", x1=np.zeros((100, 100), F32))
