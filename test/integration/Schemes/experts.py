"""Writes a mixture of experts in several spellings, and runs it beside NumPy."""

from pathlib import Path

import numpy as np

from support.ir import constant, tensor_type
from support.metrics import assert_close, sqnr
from support.seeded import normal
from support.tools import run, run_ours

router, up, down, x = normal(4, 40), normal(4, 10, 40), normal(4, 40, 10), normal(9, 40)
# No token chooses expert 3.
x[:, 0], router[3, 0] = 3, -9
# Tokens, experts, an expert's hidden width, and the model's width.
SIZES = {"t": "?", "e": 4, "h": 10, "d": 40}


def tensor(axes, element="f32"):
    return tensor_type([SIZES[axis] for axis in axes], element)


def generic(name, inputs, axes, body, element="f32", start=None):
    """Each input is (value, axes, element type). The body reads %a, %b and %sum."""
    loops = list(dict.fromkeys(axes + "".join(i[1] for i in inputs)))
    indices = [*(i[1] for i in inputs), axes]
    maps = [f"affine_map<({', '.join(loops)}) -> ({', '.join(each)})>" for each in indices]
    kinds = ['"parallel"' if loop in axes else '"reduction"' for loop in loops]
    result = tensor(axes, element)
    arguments = "".join(f"%{name}: {i[2]}, " for name, i in zip("ab", inputs, strict=False))
    return f"""
      %{name}_empty = tensor.empty(%t) : {result}
      %{name}_start = arith.constant {start or ("0.0" if element == "f32" else "0")} : {element}
      %{name}_init = linalg.fill ins(%{name}_start : {element})
          outs(%{name}_empty : {result}) -> {result}
      %{name} = linalg.generic {{indexing_maps = [{", ".join(maps)}],
          iterator_types = [{", ".join(kinds)}]}}
          ins({", ".join(i[0] for i in inputs)} : {", ".join(tensor(*i[1:]) for i in inputs)})
          outs(%{name}_init : {result}) {{
      ^bb0({arguments}%sum: {element}):
        {body}
        linalg.yield %r : {element}
      }} -> {result}"""


def product(name, a, b, axes):
    body = "%p = arith.mulf %a, %b : f32\n%r = arith.addf %sum, %p : f32"
    return generic(name, [(*a, "f32"), (*b, "f32")], axes, body)


def gather(name, table, axes):
    body = f"""%e = arith.index_cast %a : i64 to index
      %i = linalg.index 1 : index
      %j = linalg.index 2 : index
      %r = tensor.extract {table}[%e, %i, %j] : {tensor("e" + axes)}"""
    return generic(name, [("%choice", "t", "i64")], "t" + axes, body)


def write(name, parts, extra=None, axes="td"):
    results = [("%y", tensor(axes))] + ([extra] if extra else [])
    values, result_types = (", ".join(column) for column in zip(*results, strict=True))
    Path(f"{name}.mlir").write_text(f"""
      func.func @main(%x: {tensor("td")}) -> ({result_types}) {{
        %router = {constant(router)}
        %up = {constant(up)}
        %down = {constant(down)}
        %c0 = arith.constant 0 : index
        %zero = arith.constant 0.0 : f32
        %t = tensor.dim %x, %c0 : {tensor("td")}
        {product("logits", ("%x", "td"), ("%router", "ed"), "te")}
        {generic("best", [logits], "t", "%r = arith.maximumf %a, %sum : f32", start="0xFF800000")}
        {"".join(parts)}
        return {values} : {result_types}
      }}""")


logits, best = ("%logits", "te", "f32"), ("%best", "t", "f32")
is_best = "%is = arith.cmpf oeq, %a, %b : f32\n"


def write_gathered() -> None:
    """Each token gathers the weights of its expert."""
    choose = """%i = linalg.index 1 : index
      %e = arith.index_cast %i : index to i64
      %r = arith.select %is, %e, %sum : i64"""
    write(
        "gathered",
        [
            generic("choice", [logits, best], "t", is_best + choose, "i64"),
            gather("w1", "%up", "hd"),
            product("h", ("%x", "td"), ("%w1", "thd"), "th"),
            generic("g", [("%h", "th", "f32")], "th", "%r = math.absf %a : f32"),
            gather("w2", "%down", "dh"),
            product("each", ("%w2", "tdh"), ("%g", "th"), "td"),
            generic("y", [("%each", "td", "f32"), best], "td", "%r = arith.mulf %a, %b : f32"),
        ],
    )


def write_gated() -> None:
    """Every expert sees every token, and a gate keeps the results of one."""
    experts = [
        product("h", ("%x", "td"), ("%up", "ehd"), "teh"),
        generic("g", [("%h", "teh", "f32")], "eth", "%r = math.absf %a : f32"),
        product("each", ("%g", "eth"), ("%down", "edh"), "etd"),
    ]
    top = generic("gate", [logits, best], "te", is_best + "%r = arith.select %is, %a, %zero : f32")
    combine = product("y", ("%gate", "te"), ("%each", "etd"), "td")
    write("gated", [*experts, top, combine])
    write("leaked", [*experts, top, combine], ("%h", tensor("teh")))
    # log(0) is -inf in a skipped row.
    logarithm = "%m = math.absf %a : f32\n%r = math.log %m : f32"
    experts[1] = generic("g", [("%h", "teh", "f32")], "eth", logarithm)
    after = generic("l", [("%g", "eth", "f32")], "eth", "%r = arith.negf %a : f32")
    write(
        "log",
        [*experts[:2], after, top, product("y", ("%gate", "te"), ("%l", "eth"), "th")],
        axes="th",
    )
    leaky = """%is = arith.cmpf ogt, %a, %zero : f32
      %m = math.exp %a : f32
      %r = arith.select %is, %a, %m : f32"""
    write("soft", [*experts, generic("gate", [logits], "te", leaky), combine])


def check_results() -> None:
    scores = x @ router.T
    chosen = scores.argmax(1)
    assert len(set(chosen)) > 1 and 3 not in chosen
    hidden = np.einsum("td,ehd->teh", x, up)
    expected = np.einsum("th,tdh->td", np.abs(hidden[range(9), chosen]), down[chosen])
    expected = (expected * scores.max(1, keepdims=True)).ravel()
    assert_close(run_ours("leaked.mlir", [x]), [expected, hidden.ravel()], "leaked")

    logs = -np.log(np.abs(hidden[range(9), chosen])) * scores.max(1, keepdims=True)
    assert "qkernel.moe" in run("quant-opt", "log.mlir", "--quant-prepare", "--quant-fuse")
    np.testing.assert_allclose(run_ours("log.mlir", [x])[0], logs.ravel(), rtol=0, atol=0.05)

    np.save("x.npy", x)
    schemes = {
        "FLOAT": 100,
        "W8A8 calibration=x.npy": 30,
        "W8A8_DYNAMIC": 30,
        "W8A16": 35,
        "W4A16": 15,
    }
    for model in ["gathered", "gated"]:
        for scheme, least_sqnr in schemes.items():
            passes = [f"--quantize=scheme={scheme}", "--canonicalize", "--cse"]
            run("quant-opt", f"{model}.mlir", *passes, "-o", "q.mlir")
            lowered = run("quant-opt", "q.mlir", "--quant-lower")
            assert lowered.count("call @qrt_cpu_moe") == 2, (model, scheme)
            [ours] = run_ours("q.mlir", [x])
            assert sqnr(ours, expected) > least_sqnr, (model, scheme)
            if model == "gated" and scheme != "FLOAT":
                assert_close(run_ours("q.mlir", [x], "--target=linalg"), [ours], scheme)


write_gathered()
write_gated()
check_results()
