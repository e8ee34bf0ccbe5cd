"""Runs an export beside its source, and fails if they differ. `Model` has the hooks."""

import functools
import os
import sys
from collections.abc import Collection, Iterator
from pathlib import Path

import numpy as np

from ..agreement import describe_form, describe_values, measure, tolerance_for
from ..errors import UserError, debugging
from ..lowering import mlir_text
from ..model import Model, Tensors
from .runner import run_samples, run_tool
from .trials import Trial, make_trials

_NOISY_RUNS = 4


def check_export(model: Model, path: Path, remark: str = "") -> list[str]:
    """Checks the IR in `path`, whose folder is for scratch files. Returns lines for the user."""
    functions = model.functions()
    notes = []
    for entry, function in functions.items():
        label = f"@{entry}: " if len(functions) > 1 else ""
        try:
            notes += [label + each for each in _check_function(function, path, entry, remark)]
        except UserError as error:
            raise UserError(f"{label}{error}") from error
    return notes


def _check_function(model: Model, path: Path, entry: str, remark: str) -> list[str]:
    if reason := model.why_unchecked():
        if error := run_tool("quant-opt", path, "--emit-bytecode", "-o", os.devnull).error:
            raise UserError(f"the export is invalid: {error}")
        return [f"note: the export is unchecked: {reason}"]
    trials = make_trials(model)
    random = model.random_results()
    notes = [f"note: '{name}' is unchecked: {why} is random" for name, why in random.items()]
    checked = 0
    outcomes, warnings = run_samples(path, [trial.inputs for trial in trials], entry)
    notes += [f"note: {each}" for each in warnings]
    for trial, outcome in zip(trials, outcomes, strict=True):
        if isinstance(outcome, str):
            if trial is trials[0]:
                raise UserError(f"the export fails on the example: {outcome}")
            notes.append(f"note: the export refuses {trial.description}: {outcome}")
            continue
        if len(outcome) != len(trial.expected):
            raise UserError(f"the export has {len(outcome)} results, not {len(trial.expected)}")
        results = dict(zip(trial.expected, outcome.values(), strict=True))
        for name, how in _differences(model, trial, results, skipped=random):
            raise UserError(
                f"the export differs from {model.framework} on {trial.description}: "
                f"'{name}' {how}{_first_layer(model, trial.inputs, path.parent)}"
            )
        checked += 1
    if len(random) < len(trials[0].expected):
        notes.append(f"checked: agrees with {model.framework} on {checked} input(s){remark}")
    return notes


def _differences(
    model: Model, trial: Trial, results: Tensors, skipped: Collection[str] = ()
) -> Iterator[tuple[str, str]]:
    """Yields, in order, each result that is wrong, and how."""
    tolerance = tolerance_for(model.precision())

    @functools.cache
    def disturbed(run: int) -> Tensors:
        try:
            return model.disturbed(trial.inputs, np.random.default_rng(run))
        except UserError:
            return {}

    for name, got in results.items():
        expected = trial.expected.get(name)
        if expected is None or name in skipped:
            continue
        others = (disturbed(run).get(name, expected) for run in range(_NOISY_RUNS))
        if how := describe_form(got, expected):
            # A shape may depend on values, as that of the elements above a threshold does.
            if got.shape == expected.shape or all(e.shape == expected.shape for e in others):
                yield name, how
            continue
        if trial.is_degenerate and got.dtype.kind == "f":
            got = np.where(np.isnan(expected), np.nan, got)
        error = measure(got, expected)
        if debugging():
            print(f"check: {trial.description}: {name}: {error}", file=sys.stderr)
        noise = (measure(each, expected) for each in others if each.shape == expected.shape)
        if not error.is_within(tolerance) and not any(error.is_within(tolerance, n) for n in noise):
            yield name, describe_values(got, expected)


def _first_layer(model: Model, inputs: Tensors, scratch: Path) -> str:
    """Exports and checks the model again, with each layer's value as a result."""
    try:
        layers = model.layers()
        if layers is None:
            return ""
        path = scratch / "layers.mlir"
        path.write_bytes(mlir_text(layers.to_mlir()))
        (outcome,), _ = run_samples(path, [inputs])
        if isinstance(outcome, str):
            return ""
        trial = Trial("", inputs, layers.reference(inputs))
        for name, _ in _differences(layers, trial, outcome, skipped=layers.random_results()):
            return f"; the first layer that differs is {layers.describe_result(name)}"
    except UserError:
        # The difference is what the user must hear of.
        if debugging():
            raise
    return ""
