"""Quantizes models with layers that are known to be fragile, and reads what the repair did."""

import re
from functools import reduce
from pathlib import Path

import numpy as np

from support.metrics import sqnr
from support.model_builder import Model, write_stack
from support.seeded import normal
from support.tools import compute, evaluate, quantize, read_rules, run, write_recipe

# These algorithms cannot mend a huge channel, so the repair must.
OPTIONS = "calibration=x.npy algorithms=bias-correction"


def write_fragile(depth, *places):
    """One input of each of these layers is huge, and is ignored."""
    weights = [np.linalg.qr(normal(64, 64))[0] for _ in range(depth)]
    for place in places:
        weights[place - 1][:, 0] *= 1000
        weights[place][0] = 0
    write_stack(weights)
    return weights


def write_hopeless():
    """The only product subtracts two large numbers that are nearly equal. Returns the samples."""
    weight, samples = normal(64, 64), normal(128, 64)
    samples[:, 0] *= 1e5
    samples[:, 1], weight[1] = 3 * samples[:, 0], -weight[0] / 3
    write_stack([weight])
    np.save("hard.npy", samples)
    return samples


def score(weights):
    return sqnr(compute(x), reduce(np.matmul, weights, x))


def repair(options=OPTIONS):
    """The saved recipe must give the same bits."""
    messages = quantize(f"{options} save-recipe=found.yaml")
    assert "widened" not in quantize("calibration=x.npy recipe=found.yaml", output="again.mlir")
    assert Path("out.mlir").read_text() == Path("again.mlir").read_text()
    return messages


np.save("x.npy", normal(128, 64))
x = normal(128, 64)


def check_sound_model() -> None:
    weights = write_fragile(4)
    messages = repair()
    assert "checked on 128 samples" in messages and "100.0% of the multiply-adds" in messages
    assert "widened" not in messages and read_rules() == {}
    assert abs(float(re.search(r"SQNR (\S+)", messages)[1]) - score(weights)) < 1.5


def check_distant_layers() -> None:
    """The layers lie in different blocks, far from the output."""
    weights = write_fragile(30, 3, 17)
    for options in ("calibration=x.npy algorithms=none", f"{OPTIONS} repair=false"):
        assert "the repair is off" in repair(options) and score(weights) < 10
    messages = repair()
    rules = read_rules()
    assert rules["fc3"] != "W8A8_DYNAMIC" != rules["fc17"] and len(rules) <= 6, rules
    assert re.search(r"fc17 to \w+: it caused \d\d", messages) and score(weights) > 20


def check_options() -> None:
    """One fragile layer, with statistics, other targets, integer borders and the user's rules."""
    weights = write_fragile(5, 2)
    assert "widened 1 of 5" in repair() and read_rules() == {"fc2": "A16W8"} and score(weights) > 20
    # Statistics of other samples join these.
    run("quant-opt", "model.mlir", "--quantize=calibration=x.npy save-statistics=s.json")
    assert (
        "widened 1 of 5" in quantize("calibration=x.npy statistics=s.json") and score(weights) > 20
    )
    assert "not checked: statistics" in quantize("statistics=s.json")
    # Another target may lack the wider schemes.
    repair(f"{OPTIONS} target=linalg")
    quantize(f"{OPTIONS} target=ascend save-recipe=found.yaml")
    assert read_rules() == {"fc2": "FLOAT"}

    # Quantized inputs and outputs take part, in both searches.
    write_recipe("borders.yaml", "inputs: quantized\noutputs: quantized")
    for options in ("", "min-sqnr=22"):
        assert "fc2 to" in repair(f"{OPTIONS} recipe=borders.yaml {options}")
        assert "tensor<?x64xi8> {qgraph.quantized" in Path("out.mlir").read_text()

    # The user's choices stand.
    write_recipe("own.yaml", "rules: [{name: fc2, scheme: W8A8}]")
    messages = quantize(f"{OPTIONS} recipe=own.yaml")
    assert re.search("warning: the result is far from float.* for 'fc2'\n", messages), messages
    assert "widened" not in messages and score(weights) < 10
    Path("model.mlir").write_text(
        run("quant-opt", "model.mlir", "--quant-prepare", "--quant-annotate")
    )
    assert "what you chose for 'fc2'" in quantize("calibration=x.npy")


def check_few_bits() -> None:
    """With few bits, only a layer that stands out is widened."""
    weights = write_fragile(12)
    assert "widened" not in repair("calibration=x.npy scheme=W4A16 group-size=32 algorithms=clip")
    weights[4][:, 0] = 0
    weights[5][0] *= 30
    write_stack(weights)
    repair("calibration=x.npy scheme=W4A16 group-size=32 algorithms=clip")
    assert list(read_rules()) == ["fc5"], read_rules()


def check_failure() -> None:
    """If no quantized product is good enough, nothing is written."""
    write_hopeless()
    Path("out.mlir").unlink()
    messages = quantize("calibration=hard.npy algorithms=equalize", status=1)
    assert "no mix of schemes with a quantized product reaches 20 dB" in messages
    assert not Path("out.mlir").exists()
    quantize("calibration=hard.npy algorithms=equalize repair=false")


def check_hidden_errors() -> None:
    """Neither an offset nor the larger half of a concat hides the ruin."""
    np.save("rows.npy", normal(16, 8, 64))
    for hiding in ("offset", "concat"):
        model = Model()
        rows = model.argument(8, 64)
        up, down = normal(64, 64) / 8, normal(64, 64) / 80
        up[0], down[:, 0] = 1000 * up[0], 0
        y = model.linear(model.linear(rows, up, "up"), down, "down")
        if hiding == "offset":
            y = model.map("%c = arith.constant 20.0 : f32\n%r = arith.addf %a, %c : f32", y)
        else:
            boxes = model.linear(rows, normal(4, 64) * 100, "boxes")
            text = (
                f"tensor.concat dim(1) {y.name}, {boxes.name} : ({y.type}, {boxes.type}) -> RESULT"
            )
            y = model.emit(text, (8, 68))
        model.write(y)
        options = "calibration=rows.npy algorithms=bias-correction"
        assert "dB about the mean" in quantize(f"{options} repair=false")
        assert sqnr(evaluate("rows.npy"), evaluate("rows.npy", "model.mlir")) > 25
        assert "down to" in quantize(options), hiding
        ours, exact = (evaluate("rows.npy", path)[..., :64] for path in ("out.mlir", "model.mlir"))
        assert sqnr(ours - exact.mean(), exact - exact.mean()) > 10


def check_unchecked_models() -> None:
    """What cannot be checked succeeds."""
    samples = write_hopeless()
    np.save("one.npy", samples[:1])
    np.save("same.npy", samples[[0, 0, 0]])
    assert "not checked: a single sample" in quantize("calibration=one.npy")
    assert "not checked: its outputs are the same" in quantize("calibration=same.npy")
    assert "not checked: no layer was rounded" in quantize("calibration=x.npy scheme=FLOAT")
    assert quantize("scheme=W8A8_DYNAMIC") == ""
    write_stack([np.ones((64, 64), "f")])
    assert "not checked: its weights are splats" in quantize("calibration=hard.npy")


check_sound_model()
check_distant_layers()
check_options()
check_few_bits()
check_failure()
check_hidden_errors()
check_unchecked_models()
