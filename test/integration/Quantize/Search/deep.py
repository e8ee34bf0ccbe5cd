"""Repairs a shallow and a deep model, and compares the CPU time."""

import numpy as np

from support.metrics import sqnr
from support.model_builder import Model
from support.seeded import normal
from support.tools import evaluate, quantize, read_rules, user_seconds


def repair(depth):
    """Returns the seconds of CPU time. One input of the tenth layer is huge, and is ignored."""
    model = Model()
    x = model.argument(64, 32)
    for index in range(depth // 2):
        up, down = normal(32, 32) / 6, normal(32, 32) / 200
        if index == 5:
            up[0], down = up[0] * 1000, down * 20
            down[:, 0] = 0
        hidden = model.linear(x, up, f"up{index}")
        residual = "%t = math.tanh %b : f32\n%r = arith.addf %a, %t : f32"
        x = model.map(residual, x, model.linear(hidden, down, f"down{index}"))
    model.write(x)
    before = user_seconds()
    quantize("calibration=x.npy algorithms=bias-correction threads=1 save-recipe=found.yaml")
    seconds = user_seconds() - before
    assert list(read_rules()) == ["down5"], read_rules()
    assert sqnr(evaluate("x.npy"), evaluate("x.npy", "model.mlir")) > 20
    return seconds


np.save("x.npy", normal(8, 64, 32))
# Quadratic growth would give 25.
assert repair(200) < 12 * repair(40)
