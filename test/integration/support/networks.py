"""Stacks of linear layers, for tests of algorithms and searches."""

import os
import subprocess
from pathlib import Path

import numpy as np

from support.upstream import constant, run

random = np.random.default_rng(0)


def normal(*shape):
    return random.normal(size=shape).astype("f")


def correlated(rows, width):
    """Inputs that lie near a few directions, as real activations do."""
    return (normal(rows, 8) @ normal(8, width) + 0.3 * normal(rows, width)).astype("f")


def write_stack(weights, names=None, rows="?"):
    """x . weights[0] . weights[1] ...."""
    names = names or [f"fc{index}" for index in range(len(weights))]
    value, width = "%x", weights[0].shape[0]
    first = f"tensor<{rows}x{width}xf32>"
    body = []
    for index, (weight, name) in enumerate(zip(weights, names, strict=True)):
        before, after = (f"tensor<{rows}x{size}xf32>" for size in weight.shape)
        matrix = f"tensor<{weight.shape[0]}x{weight.shape[1]}xf32>"
        body += [
            f"%w{index} = {constant(weight)}",
            f"%e{index} = tensor.empty({'%rows' * (rows == '?')}) : {after}",
            f"%z{index} = linalg.fill ins(%zero : f32) outs(%e{index} : {after}) -> {after}",
            f"%y{index} = linalg.matmul ins({value}, %w{index} : {before}, {matrix}) "
            f'outs(%z{index} : {after}) -> {after} loc("{name}")',
        ]
        value = f"%y{index}"
    lines = "\n".join(body)
    Path("model.mlir").write_text(f"""func.func @main(%x: {first}) -> {after} {{
      %c0 = arith.constant 0 : index
      %zero = arith.constant 0.0 : f32
      %rows = tensor.dim %x, %c0 : {first}
      {lines}
      return {value} : {after}
    }}""")


def quantize(options, status=0, output="out.mlir"):
    """Returns the messages."""
    command = ["quant-opt", "model.mlir", f"--quantize={options}", "-o", output]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    assert result.returncode == status, (options, result.stderr)
    return result.stderr


def measure_megabytes(*command: str) -> float:
    """Runs a command, and returns its peak of resident memory."""
    _, status, usage = os.wait4(os.posix_spawnp(command[0], command, os.environ), 0)
    assert status == 0, command
    return usage.ru_maxrss / 1024


def compute(x, model="out.mlir"):
    np.save("input.npy", x)
    run("quant-run", model, "--input=input.npy", "--output=output.npy", "--threads=1")
    return np.load("output.npy")


def decibels(actual, expected):
    return 10 * np.log10(np.sum(np.square(expected)) / np.sum(np.square(actual - expected)))
