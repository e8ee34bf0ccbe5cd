"""Runs the `target=linalg` form of ResNet-18 under IREE, and holds the CPU runtime to that form."""

import re
from pathlib import Path

import numpy as np

from qgraph_export.errors import UserError

from .. import artifacts
from ..compiler import Compiler
from ..context import Context
from ..engines import evaluate, first, timed
from ..processes import Command, peer_command, run
from ..report import Outcome, progress
from ..timing import median_milliseconds
from ..workloads import WORKLOADS

_WORKLOAD = WORKLOADS["resnet18"]
# IREE's options beyond those for the host CPU. Data tiling reaches only matrix products.
_SETTINGS = {
    "IREE": (),
    "IREE, data tiling": ("--iree-opt-data-tiling", "--iree-global-opt-use-im2col-for-convs"),
}
# quant-run's linalg target is plain loops, which take seconds for an image.
_EXACT_IMAGES = 4
_THREADS = (1, 2)
_ROUNDS, _RUNS = 10, 10

_QUANTIZE = re.compile(r"^ *(%\w+) = qgraph\.quantize .* -> (tensor<\w+>)", re.MULTILINE)
_RESULT_TYPES = re.compile(r"(func\.func @main\(.*\) -> ).* \{$", re.MULTILINE)
_RETURN = re.compile(r"^( *return ).*$", re.MULTILINE)


def check(context: Context, outcome: Outcome) -> None:
    """Fails if IREE picks another class for an image, or the two targets differ in a bit."""
    context.select(())
    compiler, folder = context.compiler, context.folder
    files = artifacts.prepare(_WORKLOAD, context.data, context.cache)
    model, lowered = folder / "int8.mlir", folder / "linalg.mlir"
    compiler.opt(files.mlir, files.quantize_flag(), "-o", model)
    compiler.opt(model, "--quant-lower=target=linalg", "-o", lowered)

    runners: dict[str, Command] = {"QGraph": compiler.engine(model)}
    for index, (name, flags) in enumerate(_SETTINGS.items()):
        progress(f"{name}: compiling")
        module = folder / f"iree-{index}.vmfb"
        run([*peer_command("iree"), "compile", lowered, "-o", module, *flags])
        runners[name] = [*peer_command("iree"), "run", module]

    _compare_classes(runners, files.evaluation, outcome)
    _compare_targets(compiler, model, files.head(files.evaluation, _EXACT_IMAGES), outcome)
    _time(runners, files.timed_input, outcome)


def _compare_classes(runners: dict[str, Command], images: Path, outcome: Outcome) -> None:
    progress("classifying")
    ours, *peers = (first(evaluate(runner, images, 1)) for runner in runners.values())
    rows = []
    for name, logits in zip(_SETTINGS, peers, strict=True):
        same = int(np.sum(logits.argmax(-1) == ours.argmax(-1)))
        identical = int(np.all(logits == ours, axis=-1).sum())
        difference = np.abs(logits - ours).max()
        rows.append((name, f"{same} of {len(ours)}", identical, f"{difference:.3g}"))
        outcome.require(same == len(ours), f"{name}: top-1 differs on {len(ours) - same} image(s)")
    head = ("Engine", "Same top-1", "Same logits", "Largest logit difference")
    outcome.add_table(f"{_WORKLOAD.source}, {_WORKLOAD.scheme}, against quant-run", head, rows)


def _up_to_last_integers(model: str) -> str:
    """Makes a model in Q/DQ form return the result of its last quantize op."""
    quantized = _QUANTIZE.findall(model)
    if not quantized:
        raise UserError("the model quantizes no tensor")
    value, tensor = quantized[-1]
    return _RETURN.sub(rf"\1{value} : {tensor}", _RESULT_TYPES.sub(rf"\1{tensor} {{", model))


def _compare_targets(compiler: Compiler, model: Path, images: Path, outcome: Outcome) -> None:
    progress("comparing target=linalg with the CPU runtime")
    truncated = model.with_name("integers.mlir")
    truncated.write_text(_up_to_last_integers(model.read_text()))
    rows = []
    for name, path in (("Last integer tensor", truncated), ("Logits", model)):
        cpu, linalg = (
            first(evaluate([*compiler.engine(path), f"--target={target}"], images, 1))
            for target in ("cpu", "linalg")
        )
        bits = f"u{cpu.itemsize}"
        different = int(np.sum(cpu.view(bits) != linalg.view(bits)))
        rows.append((name, cpu.dtype, f"{different} of {cpu.size}"))
        outcome.require(different == 0, f"{name}: the targets differ in {different} value(s)")
    title = f"target=linalg against the CPU runtime, {_EXACT_IMAGES} images"
    outcome.add_table(title, ("Tensor", "Type", "Values that differ"), rows)


def _time(runners: dict[str, Command], image: Path, outcome: Outcome) -> None:
    rows = []
    for threads in _THREADS:
        progress(f"timing on {threads} thread(s)")
        engines = {name: timed(runner, image, threads) for name, runner in runners.items()}
        times = median_milliseconds(engines, _ROUNDS, _RUNS)
        rows.append((threads, *(f"{milliseconds:.2f} ms" for milliseconds in times.values())))
    outcome.add_table("Latency at batch 1", ("Threads", *runners), rows)
