"""Runs QGraph's tools. Their files lie in the working folder."""

import os
import re
import resource
import subprocess
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np


def attempt(*command: object, **how: Any) -> subprocess.CompletedProcess[str]:
    """Runs a command that may fail. `how` goes to `subprocess.run`."""
    words = [str(word) for word in command]
    return subprocess.run(words, capture_output=True, text=True, check=False, **how)


def expect_status(status: int, *command: object, **how: Any) -> subprocess.CompletedProcess[str]:
    result = attempt(*command, **how)
    assert result.returncode == status, (
        f"{' '.join(result.args)} ended with status {result.returncode}:\n{result.stderr[:4000]}"
    )
    return result


def run(*command: object, stdin: str | None = None) -> str:
    """Returns the output of a command that must succeed."""
    return expect_status(0, *command, input=stdin).stdout


def refuse(*command: object, **how: Any) -> str:
    """Returns the messages of a command that must report an error, and not crash."""
    return expect_status(1, *command, **how).stderr


def quantize(options: str, status: int = 0, output: str = "out.mlir") -> str:
    """Quantizes model.mlir, and returns the messages."""
    command = ["quant-opt", "model.mlir", f"--quantize={options}", "-o", output]
    return expect_status(status, *command).stderr


def run_ours(
    model: object, inputs: Sequence[np.ndarray], *flags: str, entry: str = "main"
) -> list[np.ndarray]:
    """Returns the flattened results. The inputs stay in in.npz."""
    np.savez("in.npz", *inputs)
    run("quant-run", model, f"--entry={entry}", "--input=in.npz", "--output=out.npz", *flags)
    with np.load("out.npz") as outputs:
        return [output.ravel() for output in outputs.values()]


def evaluate(samples: str, model: str = "out.mlir") -> np.ndarray:
    """Returns the first result, for all samples of a file."""
    run("quant-run", model, f"--input={samples}", "--output=results.npz", "--threads=1")
    return np.load("results.npz")["output0"]


def compute(x: np.ndarray, model: str = "out.mlir") -> np.ndarray:
    """Returns the first result of a model with one input."""
    np.save("input.npy", x)
    return evaluate("input.npy", model)


def measure_megabytes(*command: str) -> float:
    """Runs a command, and returns its peak of resident memory."""
    _, status, usage = os.wait4(os.posix_spawnp(command[0], command, os.environ), 0)
    assert status == 0, command
    return usage.ru_maxrss / 1024


def user_seconds() -> float:
    """The CPU time that all finished commands have spent outside the kernel."""
    return resource.getrusage(resource.RUSAGE_CHILDREN).ru_utime


def read_rules(recipe: str = "found.yaml") -> dict[str, str]:
    """The scheme that a saved recipe gives each layer that it names."""
    return dict(re.findall(r'name: "(.*)"\n +scheme: (\w+)', Path(recipe).read_text()))


def write_recipe(path: str, settings: str) -> None:
    Path(path).write_text(f"version: 1\n{settings}\n")


def enter(folder: str) -> None:
    """Makes `folder` the working folder."""
    Path(folder).mkdir(exist_ok=True)
    os.chdir(folder)
