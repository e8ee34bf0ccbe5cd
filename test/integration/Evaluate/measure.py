"""Compares the figures of the report and of --quantize with NumPy's."""

import json
import re
from pathlib import Path

import numpy as np

from support.metrics import divergence, sqnr
from support.model_builder import Model
from support.seeded import normal, random
from support.tools import evaluate, quantize, read_rules, run, write_recipe

OPTIONS = "calibration=x.npy scheme=W8A8_DYNAMIC algorithms=none"

# One huge input gives the logits an offset, and leaves few steps to the others.
weight, x = normal(200, 64) / 3, normal(16, 16, 64)
weight[:, :2], x[..., 0] = (2, -2), 70
np.save("x.npy", x)


def compare(samples="x.npy"):
    command = ["out.mlir", f"--input={samples}", "--compare=model.mlir", "--report=report.json"]
    return run("quant-run", *command), json.loads(Path("report.json").read_text())


def write_head(weight, finish=lambda model, y: y):
    model = Model()
    model.write(finish(model, model.linear(model.argument(16, 64), weight, "head")))


def check_logits() -> None:
    """The report's SQNR and KL are NumPy's."""
    model = Model()
    body = model.linear(model.argument(16, 64), np.eye(64), "body")
    model.write(model.linear(body, weight, "head"))
    write_recipe("head.yaml", "rules: [{name: body, keep-float: true}]")
    assert "KL" in quantize(f"{OPTIONS} recipe=head.yaml")
    text, report = compare()
    y, output = evaluate("x.npy"), report["outputs"][0]
    assert abs(output["sqnr_db"] - sqnr(y, x @ weight.T)) < 0.01 and output["sqnr_db"] > 35
    assert abs(output["kl"] / divergence(y, x @ weight.T) - 1) < 1e-3 and output["kl"] > 0.04
    assert f"KL {output['kl']:.3g}" in text and re.search(r'"head".*KL', report["recipe"])


def check_bound_on_logits() -> None:
    """The bound on logits also asks for a KL, unless the recipe says that they are none."""
    write_head(weight)
    quantize(f"{OPTIONS} min-sqnr=23 save-recipe=found.yaml")
    assert read_rules() == {"head": "W8A16"} and divergence(evaluate("x.npy"), x @ weight.T) < 0.015
    write_recipe("values.yaml", "logits: []")
    assert "widened" not in quantize(f"{OPTIONS} min-sqnr=23 recipe=values.yaml")
    assert compare()[1]["outputs"][0]["kl"] is None
    write_recipe("wrong.yaml", "logits: [output1]")
    assert "lists 'output1', which is no result" in quantize(
        f"{OPTIONS} recipe=wrong.yaml", status=1
    )


def check_other_outputs() -> None:
    """Measurements, flat rows and a ReLU's results are no logits, unless the recipe says so."""
    relu = "%zero = arith.constant 0.0 : f32\n%r = arith.maximumf %a, %zero : f32"
    write_recipe("logits.yaml", "logits: [output0]")
    for arguments in [
        (weight * 100,),
        (weight / 100,),
        (weight, lambda model, y: model.map(relu, y)),
    ]:
        write_head(*arguments)
        assert "KL" not in quantize(OPTIONS).splitlines()[1]
        assert "KL" in quantize(f"{OPTIONS} recipe=logits.yaml").splitlines()[1]
        assert compare()[1]["outputs"][0]["kl"] is not None


def check_labels() -> None:
    """Labels are equal or not."""
    write_head(weight, Model.argmax)
    quantize(OPTIONS)
    share = np.mean(evaluate("x.npy") == (x @ weight.T).argmax(-1))
    assert 0.5 < share < 0.85 and abs(compare()[1]["outputs"][0]["equal_share"] - share) < 1e-9
    quantize("calibration=x.npy scheme=W8A8_DYNAMIC algorithms=equalize")
    assert np.mean(evaluate("x.npy") == (x @ weight.T).argmax(-1)) > 0.9


def check_quantized_output() -> None:
    """A result in integers is compared by its real values."""
    write_head(weight / 100)
    write_recipe("bytes.yaml", "outputs: quantized")
    quantize("calibration=x.npy recipe=bytes.yaml")
    text = run("quant-run", "out.mlir", "--input=x.npy", "--compare=model.mlir")
    assert float(re.search(r"SQNR (\S+)", text)[1]) > 30, text


def check_padding() -> None:
    """Padding does not count, whichever value of the mask hides it."""
    x, visible = normal(8, 12, 16), np.arange(12) < random.integers(3, 9, (8, 1))
    x[~visible] *= 50
    for hiding in (0, 1):
        model = Model()
        tokens, mask = model.argument(12, 16), model.argument(12, element="i32")
        scores = model.product("ik,jk->ij", tokens, tokens, "scores")
        scores = model.hide(scores, mask, "ij,j->ij", hiding)
        mixed = model.product("ij,jk->ik", model.softmax(scores), tokens, "mix")
        padded = model.map("%r = arith.addf %a, %b : f32", mixed, tokens)
        model.write(model.linear(padded, normal(8, 16) / 100, "out"))
        np.savez("x.npz", x, (visible != hiding).astype("i"))
        quantize("calibration=x.npz scheme=W4A16 algorithms=none")
        y, exact = evaluate("x.npz"), evaluate("x.npz", "model.mlir")
        assert abs(sqnr(y, exact) - sqnr(y[visible], exact[visible])) > 0.02
        reported = compare("x.npz")[1]["outputs"][0]["sqnr_db"]
        assert abs(reported - sqnr(y[visible], exact[visible])) < 0.005, hiding

        np.savez("hidden.npz", x, np.full((8, 12), hiding, "i"))
        np.savez("zero.npz", 0 * x, (visible != hiding).astype("i"))
        assert "is all masked, so none can calibrate" in quantize(
            "calibration=hidden.npz", status=1
        )
        assert "is all zero, so none can calibrate" in quantize("calibration=zero.npz", status=1)
        assert "warning: every sample" in quantize("calibration=zero.npz repair=false")


check_logits()
check_bound_on_logits()
check_other_outputs()
check_labels()
check_quantized_output()
check_padding()
