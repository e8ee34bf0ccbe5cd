"""Binds layers with each kind of `input_activations`, and runs them beside NumPy."""

import numpy as np

from support.seeded import normal, random
from support.tools import run, run_ours
from support.weights import Layer, bind, write_folder, write_graph

N, K = 6, 32
STATIC = {"strategy": "tensor", "dynamic": False}
TOKENS = {"strategy": "token", "dynamic": True}


def rounded(x, scale, zero=0):
    return (np.clip(np.rint(x / scale) + zero, -128, 127) - zero) * scale


# Each layer's target, its input_activations, their tensors and their effect.
cases = {
    "plain": ("Linear", None, {}, lambda x: x),
    "h.12.tokens": (
        r"re:h\.\d+\.(?:tok|x).*?$",
        TOKENS,
        {},
        lambda x: rounded(x, abs(x).max(1, keepdims=True) / 127),
    ),
    "whole": (
        "re:.*whole",
        STATIC | {"dynamic": True},
        {},
        lambda x: rounded(x, abs(x).max() / 127),
    ),
    "static": (
        "re:stat",
        STATIC,
        {"input_scale": np.float16([1 / 64])},
        lambda x: rounded(x, 1 / 64),
    ),
    "shifted": (
        "shifted",
        STATIC | {"symmetric": False},
        {"input_scale": np.array(1 / 32, "f"), "input_zero_point": np.int8([-70])},
        lambda x: rounded(x, 1 / 32, -70),
    ),
}


def check_binding() -> None:
    tensors, groups, weights = {}, {}, []
    for name, (target, inputs, extra, _) in cases.items():
        codes = random.integers(-128, 128, (N, K)).astype("i1")
        scales = random.uniform(0.01, 0.1, (N, 1)).astype("f2")
        own = {"weight": codes, "weight_scale": scales, "bias": normal(N)} | extra
        tensors |= {f"{name}.{key}": value for key, value in own.items()}
        groups[name] = {
            "targets": [target],
            "weights": {"strategy": "channel"},
            "input_activations": inputs,
        }
        weights.append(codes * scales.astype("f"))
    config = {
        "quant_method": "compressed-tensors",
        "format": "int-quantized",
        "config_groups": groups,
    }
    write_folder("model", tensors, quantization_config=config)
    write_graph("graph.mlir", [Layer(name, (N, K), has_bias=True) for name in cases])
    bind("graph.mlir", "model", "q.mlir")
    inputs = [normal(K, K) for _ in cases]
    results = run_ours("q.mlir", inputs)
    for name, x, weight, y in zip(cases, inputs, weights, results, strict=True):
        expected = cases[name][3](x) @ weight.T + tensors[f"{name}.bias"]
        np.testing.assert_allclose(y, expected.ravel(), atol=2e-3, rtol=0, err_msg=name)
    fused = run("quant-opt", "q.mlir", "--quant-fuse")
    kernels = [line for line in fused.splitlines() if "qkernel.linear" in line]
    assert sum(f"(tensor<{K}x{K}xi8>" in line for line in kernels) == 3, kernels


def check_round_trips() -> None:
    """Our own exports come back with the same results."""
    layers = [Layer("a", (N, K)), Layer("b", (N, K))]
    write_graph("graph.mlir", layers)
    write_folder("float", {f"{layer.name}.weight": normal(N, K) for layer in layers})
    bind("graph.mlir", "float", "float.mlir")
    inputs = [normal(K, K) for _ in layers]
    np.savez("samples.npz", *inputs)
    for scheme in ["W8A8 calibration=samples.npz", "W8A8_DYNAMIC", "W4A8_DYNAMIC group-size=16"]:
        export = "--quant-export-checkpoint=source=float path=trip"
        flag = f"--quantize=algorithms=none scheme={scheme}"
        run("quant-opt", "float.mlir", flag, export, "-o", "q.mlir")
        bind("graph.mlir", "trip", "back.mlir")
        back, ours = (run_ours(model, inputs) for model in ["back.mlir", "q.mlir"])
        np.testing.assert_allclose(back, ours, atol=1e-5, rtol=0, err_msg=scheme)


check_binding()
check_round_trips()
