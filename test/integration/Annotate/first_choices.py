"""Builds one model for each pattern that the annotator spares by default."""

import re

import numpy as np

from support.metrics import divergence, softmax, sqnr
from support.model_builder import Model
from support.seeded import normal, random
from support.tools import evaluate, quantize, run, write_recipe

PLAIN = "calibration=x.npz algorithms=none"


def explain(options=""):
    """What is said of each layer."""
    passes = ["--quant-prepare", f"--quant-annotate={options}", "--quant-explain"]
    text = run("quant-opt", "model.mlir", *passes, "-o", "/dev/null")
    return dict(re.findall(r"^layer (\S+) .*\n((?:  .*\n)*)", text, re.MULTILINE))


def score(options=PLAIN):
    quantize(options)
    return sqnr(evaluate("x.npz"), evaluate("x.npz", "model.mlir"))


def check_spared(layer, reason):
    """The layer is spared for that reason, and a rule that quantizes it ruins the result."""
    assert reason in explain()[layer], explain()
    assert score() > 30
    write_recipe("rule.yaml", f"rules: [{{name: {layer}, scheme: W8A8}}]")
    assert score(f"{PLAIN} recipe=rule.yaml") < 15


def make_table():
    """An embedding with two large columns that cancel."""
    table = normal(300, 32) / 2
    table[:, :2] = 3, -3
    return table


def check_tied_head() -> None:
    """A language model's head and embedding keep 8 bits, and stay one matrix."""
    model = Model()
    tied = model.constant(make_table())
    embedded = model.embedding(model.argument(16, element="i32"), tied, "embed")
    hidden = model.linear(embedded, np.eye(32), "body")
    offset = model.constant(np.broadcast_to(100.0 * (np.arange(32) == 0), (16, 32)))
    squashed = model.map("%t = math.tanh %a : f32\n%r = arith.addf %t, %b : f32", hidden, offset)
    model.write(model.linear(squashed, tied, "head"))
    np.savez("x.npz", random.integers(300, size=(8, 16), dtype="i"))
    for scheme, wider in [("W8A8", "A16W8"), ("W8A8_DYNAMIC", "W8A16"), ("W4A16", "W8A16")]:
        said = explain(f"scheme={scheme}")
        assert f"default: {wider}" in said["head"] and f"default: {wider}" in said["embed"]
        assert f"default: {scheme}\n" in said["body"]
        quantize(f"scheme={scheme} {PLAIN if scheme == 'W8A8' else ''}")
        assert divergence(evaluate("x.npz"), evaluate("x.npz", "model.mlir")) < 0.03, scheme
    assert run("quant-opt", "out.mlir", "--quant-fuse").count("qgraph.reconstruct") == 2
    write_recipe("rule.yaml", "rules: [{name: head, scheme: W8A8_DYNAMIC}]")
    quantize("scheme=W8A8_DYNAMIC recipe=rule.yaml")
    assert divergence(evaluate("x.npz"), evaluate("x.npz", "model.mlir")) > 0.06
    assert "tensor<300x32xf32>" not in run("quant-opt", "out.mlir", "--quant-fuse")


def check_last_layers() -> None:
    """With a scale for each token, the last of many layers keep float inputs too."""
    model = Model()
    tied = model.constant(make_table())
    hidden = model.embedding(model.argument(16, element="i32"), tied, "embed")
    for index in range(30):
        hidden = model.linear(hidden, normal(32, 32), f"fc{index}")
    model.write(model.linear(hidden, tied, "head"))
    wide = [name for name, text in explain("scheme=W8A8_DYNAMIC").items() if "W8A16" in text]
    assert wide == ["embed", "fc28", "fc29", "head"], wide


def check_table_of_indices() -> None:
    model = Model()
    indices = model.constant(random.integers(900, size=(20, 4)))
    rows = model.embedding(model.argument(4, element="i32"), indices, "ids")
    ids = model.map("%r = arith.fptosi %a : f32 to i32", rows, element="i32")
    embedded = model.embedding(ids, model.constant(normal(1000, 16)), "embed")
    model.write(model.linear(embedded, normal(4, 16), "out"))
    np.savez("x.npz", random.integers(20, size=(8, 4), dtype="i"))
    check_spared("ids", "its table holds indices")


def check_sensitive_functions() -> None:
    """Products before a logarithm and before a sine."""
    for function, weight, x, reason in [
        (
            "log",
            np.abs(normal(16, 32)),
            np.abs(normal(8, 8, 32)) * np.logspace(0, -5, 8)[:, None],
            "logarithm",
        ),
        ("sin", normal(16, 32) * 20, normal(8, 8, 32), "angles"),
    ]:
        model = Model()
        first = model.linear(model.argument(8, 32), weight, "first")
        floor = "%tiny = arith.constant 1.0e-30 : f32\n%s = arith.addf %a, %tiny : f32"
        mapped = model.map(f"{floor}\n%r = math.{function} %s : f32", first)
        model.write(model.linear(mapped, normal(4, 16), "out"))
        np.savez("x.npz", x.astype("f"))
        check_spared("first", reason)
        assert "stays float" not in explain()["out"]


def check_mask_before_pool() -> None:
    """A finite mask before a pool."""
    model = Model()
    hidden = model.linear(model.argument(1, 1, 8, 16), normal(16, 16), "first")
    masked = model.hide(hidden, model.argument(8, element="i32"), "ijkl,k->ijkl")
    window = "kernel = array<i64: 1, 8>, stride = array<i64: 1, 1>, pad = array<i64: 0, 0, 0, 0>"
    pool = f"tosa.max_pool2d {masked.name} {{{window}}} : ({masked.type}) -> RESULT"
    pooled = model.emit(pool, (1, 1, 1, 16), name="pool")
    model.write(model.linear(pooled, normal(4, 16), "out"))
    x, lengths = normal(8, 1, 1, 8, 16), random.integers(2, 8, (8, 1))
    np.savez("x.npz", x, (np.arange(8) < lengths).astype("i"))
    check_spared("pool", "its input holds a mask")


def check_long_rows() -> None:
    """Long rows of probabilities, a few of them sharp, get a scale each and stay in integers."""
    scores, values = normal(4, 2, 8, 700), normal(4, 2, 700, 16) + 1
    scores[:, :, 0] *= 30
    np.savez("x.npz", scores, values)
    model = Model()
    probabilities = model.softmax(model.argument(2, 8, 700))
    model.write(model.product("bik,bkj->bij", probabilities, model.argument(2, 700, 16), "mix"))
    assert "100.0% of the multiply-adds" in quantize(PLAIN)
    assert re.search(r"qkernel.matmul.*xi8>, .*xi8>", run("quant-opt", "out.mlir", "--quant-fuse"))
    p, step = softmax(scores), np.abs(values).max() / 127
    scales = p.max(-1, keepdims=True) / 255
    rounded = (np.rint(p / scales) * scales) @ (np.rint(values / step) * step)
    assert sqnr(evaluate("x.npz"), rounded) > 70 and sqnr(rounded, p @ values) > 35
    run("quant-opt", "out.mlir", "--quant-lower=target=linalg", "-o", "linalg.mlir")
    assert sqnr(evaluate("x.npz", "linalg.mlir"), rounded) > 70
    write_recipe("rule.yaml", "rules: [{name: mix, scheme: W8A8}]")
    assert score(f"{PLAIN} recipe=rule.yaml") < 15


check_tied_head()
check_last_layers()
check_table_of_indices()
check_sensitive_functions()
check_mask_before_pool()
check_long_rows()
