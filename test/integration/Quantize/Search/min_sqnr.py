"""Searches for a bound on the SQNR, in a stack of four layers of which one is fragile."""

import re
from functools import reduce
from pathlib import Path

import numpy as np

from support.metrics import sqnr
from support.model_builder import write_stack
from support.seeded import normal
from support.tools import compute, quantize, read_rules, write_recipe

# One input of the third layer is huge, and the next layer ignores it.
weights = [normal(64, 64) / 8 for _ in range(4)]
weights[1][:, 0] *= 300
weights[2][0] = 0
write_stack(weights, names=["a", "b", "c[*]: <x>", "d"])
np.save("x.npy", normal(256, 64))
x = normal(256, 64)
expected = reduce(np.matmul, weights, x)


def search(options, bound):
    """Returns the rules that meet the bound, which must give the same bits again."""
    messages = quantize(f"calibration=x.npy {options} min-sqnr={bound} save-recipe=found.yaml")
    assert "on the samples held out" in messages
    assert sqnr(compute(x), expected) >= bound
    quantize("calibration=x.npy recipe=found.yaml", output="again.mlir")
    assert np.array_equal(compute(x), compute(x, "again.mlir"))
    return list(read_rules().items())


def check_widening() -> None:
    quantize("calibration=x.npy algorithms=none")
    assert sqnr(compute(x), expected) < 10
    assert search("algorithms=none", 28) == [(r"c\\[\\*\\]: <x>", "A16W8")]
    assert "hold-out: 4" in Path("found.yaml").read_text()
    # The default algorithms need no help, and the recipe says which they are.
    assert search("", 25) == []
    assert "smoothquant" in Path("found.yaml").read_text()
    schemes = {scheme for _, scheme in search("scheme=W3A16 group-size=32", 20)}
    assert schemes and schemes <= {"W4A16", "W5A16", "W8A16"}, schemes


def check_own_rules() -> None:
    """A rule of the user's stands."""
    write_recipe("own.yaml", "rules: [{name: a, scheme: A8W4}]")
    assert search("recipe=own.yaml", 15)[0] == ("a", "A8W4")
    Path("found.yaml").write_text("kept")
    messages = quantize(
        "calibration=x.npy recipe=own.yaml min-sqnr=40 save-recipe=found.yaml", status=1
    )
    best = re.search(r"min-sqnr=40\S* cannot be met: the best SQNR .* is ([\d.]+) dB", messages)
    assert 15 < float(best[1]) < 25 and Path("found.yaml").read_text() == "kept"
    assert "cannot be met" in quantize("calibration=x.npy min-sqnr=200", status=1)


def check_messages() -> None:
    assert "scheme: A16W8" in quantize("calibration=x.npy algorithms=none min-sqnr=28")
    np.save("one.npy", normal(1, 64))
    assert "one sample leaves none to hold out" in quantize(
        "calibration=one.npy algorithms=none min-sqnr=20"
    )
    np.save("two.npy", normal(2, 64))
    assert "checked on only 1 held-out" in quantize(
        "calibration=two.npy algorithms=none min-sqnr=5"
    )
    # Calibration never sees this sample.
    np.save("inf.npy", np.where(np.arange(256)[:, None] == 3, np.inf, x).astype("f"))
    write_recipe("bound.yaml", "min-sqnr: 30")
    for options, message in [
        ("calibration=inf.npy min-sqnr=200", "computes only NaN or infinity"),
        ("recipe=bound.yaml", "'min-sqnr' is an option of --quantize"),
        ("algorithms=none,gptq", "expected none or algorithms, but not both"),
        ("min-sqnr=30", "min-sqnr needs samples"),
        ("calibration=x.npy min-sqnr=-3", "expected a positive number for min-sqnr"),
        ("calibration=x.npy min-sqnr=30 bits-per-weight=4", "but not both"),
        ("calibration=x.npy hold-out=1", "would leave no sample"),
        ("calibration=x.npy save-recipe=x.npy", "would overwrite the samples"),
    ]:
        assert message in quantize(options, status=1), options


def check_other_functions() -> None:
    """The samples are for the one function with layers."""
    text = Path("model.mlir").read_text()
    other = "func.func @main(%x: tensor<3xf32>) -> tensor<3xf32> { return %x : tensor<3xf32> }"
    Path("model.mlir").write_text(text.replace("@main", "@encoder") + other)
    assert "widened 1 of 4" in quantize("calibration=x.npy algorithms=bias-correction min-sqnr=28")
    quantize("calibration=x.npy scheme=W4A16", output="model.mlir")
    assert "min-sqnr needs a float model" in quantize("calibration=x.npy min-sqnr=60", status=1)


def check_tied_weights() -> None:
    """Tied weights stay one matrix."""
    write_stack([weights[0], weights[0]])
    quantize("calibration=x.npy scheme=W4A16 min-sqnr=19 save-recipe=found.yaml")
    assert re.findall(r"  scheme: (\w+)", Path("found.yaml").read_text()) == ["W5A16"] * 2


def check_default_algorithms() -> None:
    """The defaults follow what the rules give each layer."""
    write_recipe("own.yaml", "scheme: FLOAT\nrules: [{kind: linear, scheme: W4A16}]")
    quantize("calibration=x.npy recipe=own.yaml save-recipe=found.yaml")
    assert "algorithms: [awq, clip, gptq]" in Path("found.yaml").read_text()
    assert "replace those of the option" in quantize(
        "calibration=x.npy recipe=found.yaml algorithms=none"
    )


check_widening()
check_own_rules()
check_messages()
check_other_functions()
check_tied_weights()
check_default_algorithms()
