"""Holds GPTQ, clipping and bias correction to references in NumPy."""

from pathlib import Path

import numpy as np

from support.metrics import sqnr
from support.model_builder import write_stack
from support.seeded import normal, random
from support.tools import compute, quantize, run, write_recipe


def correlated(rows, width):
    """Inputs that lie near a few directions, as real activations do."""
    return normal(rows, 8) @ normal(8, width) + 0.3 * normal(rows, width)


def textbook_gptq(weight, x, permutes):
    """The paper's algorithm, with the inverse Hessian: 4 bits, groups of 32, act-order."""
    hessian = x.T.astype("d") @ x
    order = np.argsort(-np.diag(hessian), kind="stable")
    hessian = hessian[order][:, order] + 0.01 * np.diag(hessian).mean() * np.eye(len(order))
    factor = np.linalg.cholesky(np.linalg.inv(hessian)).T
    groups = (weight[order] if permutes else weight).reshape(-1, 32, weight.shape[1])
    low = groups.min(1).clip(max=0)
    scales = (groups.max(1).clip(min=0) - low) / 15
    rest, result = weight[order].astype("d"), np.empty_like(weight)
    for k, row in enumerate(order):
        group = (k if permutes else row) // 32
        scale, zero = scales[group], np.round(-low[group] / scales[group])
        result[row] = scale * (np.clip(np.round(rest[k] / scale) + zero, 0, 15) - zero)
        rest[k + 1 :] -= np.outer(factor[k, k + 1 :], (rest[k] - result[row]) / factor[k, k])
    return result


def score(options, x, weight):
    quantize(f"calibration=x.npy {options}")
    return sqnr(compute(x), x @ weight)


def check_gptq() -> None:
    """GPTQ gains what the paper's algorithm does."""
    weight = normal(128, 96)
    x = correlated(16640, 128) * np.exp2(random.uniform(-1, 1, 128)).astype("f")
    samples, x = x[256:], x[:256]
    np.save("x.npy", samples.reshape(-1, 256, 128))
    write_stack([weight], rows=256)
    packed = "scheme=W4A16 group-size=32 algorithms="
    plain = score(packed + "none", x, weight)
    for name, permutes in [("gptq", False), ("gptq:permute", True)]:
        ours = score(packed + name, x, weight)
        theirs = sqnr(x @ textbook_gptq(weight, samples, permutes), x @ weight)
        assert ours > plain + 6 and ours > theirs - 0.5, (name, plain, ours, theirs)
        assert ("permutation %" in Path("out.mlir").read_text()) == permutes

    # Dense codes come through stage 3 as GPTQ chose them.
    for granularity in ("true", "false"):
        dense = f"scheme=A8W4 per-channel={granularity} algorithms="
        assert score(dense + "clip,gptq", x, weight) > score(dense + "none", x, weight) + 6

    # The passes alone give what --quantize gives.
    quantize("scheme=A8W4 calibration=x.npy algorithms=Bias_Correction,GPTQ,clip")
    passes = ["--quant-prepare", "--quant-annotate=scheme=A8W4", "--quant-clip"]
    passes += [
        f"--quant-{name}=calibration=x.npy" for name in ("gptq", "calibrate", "correct-bias")
    ]
    run("quant-opt", "model.mlir", *passes, "--quant-convert", "-o", "steps.mlir")
    assert np.array_equal(compute(x), compute(x, "steps.mlir"))


def check_clipping() -> None:
    """Clipping comes close to the best of many ranges."""
    weight = random.standard_t(4, (256, 32)).astype("f")
    write_stack([weight], rows=256)
    unit = np.eye(256, dtype="f")
    np.save("x.npy", unit)
    steps = np.linspace(0.3, 1, 200)[:, None, None] * np.abs(weight).max(0) / 7
    least = np.square(np.clip(np.round(weight / steps), -7, 7) * steps - weight).sum(1).min(0).sum()
    best = 10 * np.log10(np.square(weight).sum() / least)
    assert abs(score("scheme=A8W4 algorithms=clip", unit, weight) - best) < 0.15
    assert score("scheme=A8W4 algorithms=none", unit, weight) < best - 1
    plain = score("scheme=W3A16 algorithms=none", unit, weight)
    assert score("scheme=W3A16 algorithms=clip", unit, weight) > plain + 0.5


def check_bias_correction() -> None:
    """Bias correction leaves no mean error, also where there was no bias."""
    weight = random.standard_t(4, (256, 32)).astype("f")
    write_stack([weight], rows=256)
    x = normal(256, 256) * 0.2 + 1
    np.save("x.npy", x)
    for scheme in ("A8W4", "W4A16"):
        means = []
        for name in ("none", "bias-correction"):
            quantize(f"scheme={scheme} calibration=x.npy algorithms={name}")
            means.append(np.abs((compute(x) - x @ weight).mean(0)).mean())
        assert means[1] < means[0] / 50, (scheme, means)


def check_poor_samples() -> None:
    """Samples that say too little get a warning, and a result no worse than plain rounding's."""
    weight, x = normal(64, 32), normal(128, 64)
    write_stack([weight])
    plain = score("scheme=W4A16 algorithms=none", x, weight)
    dead = normal(2048, 64)
    dead[:, :5] = 0
    for samples, warning in [
        (normal(3, 64), "met fewer rows of samples than they have inputs"),
        (np.zeros((80, 64), "f"), "met inputs that are all 0 or not finite"),
        (np.full((80, 64), 1e30, "f"), "met inputs that are all 0 or not finite"),
        (dead, "have inputs that every sample leaves at 0"),
    ]:
        np.save("x.npy", samples)
        messages = quantize("scheme=W4A16 calibration=x.npy algorithms=gptq repair=false")
        assert f"1 layer(s), such as 'fc0', {warning}" in messages
        assert sqnr(compute(x), x @ weight) > plain - 0.7, warning
    np.save("x.npy", normal(2, 64))
    assert "met too few samples" in quantize("calibration=x.npy algorithms=bias-correction")
    assert "'gptq' needs samples" in quantize("scheme=W4A16 algorithms=gptq", status=1)


def check_huge_tokens() -> None:
    """A few huge tokens get their layer a scale a token, unless a rule names its scheme."""
    weight, x = normal(64, 32), normal(8, 64, 64)
    x[:, 0] *= 100
    np.save("x.npy", x)
    write_stack([weight], rows=64)
    quantize("calibration=x.npy")
    assert sqnr(compute(x[0])[1:], x[0, 1:] @ weight) > 35
    write_recipe("static.yaml", "rules: [{name: fc0, scheme: W8A8}]")
    for options in ("recipe=static.yaml", "algorithms=smoothquant", "target=xpu"):
        quantize(f"calibration=x.npy {options}")
        assert "dynamic_scale" not in Path("out.mlir").read_text(), options


check_gptq()
check_clipping()
check_bias_correction()
check_poor_samples()
check_huge_tokens()
