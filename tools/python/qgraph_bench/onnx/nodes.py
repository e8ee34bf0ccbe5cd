"""ONNX's node tests, from the `onnx` package. Each case is exported, compiled and run."""

import re
import subprocess
import warnings
from collections import Counter, defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from onnx import TensorProto, numpy_helper

from qgraph_export.check import check_export
from qgraph_export.errors import UserError
from qgraph_export.frontends.onnx_file import OnnxModel
from qgraph_export.linalg.elements import storage
from qgraph_export.lowering import mlir_text
from qgraph_export.model import Array, is_float
from qgraph_export.samples import write_tensors
from qgraph_export.shapes import InputOptions

from ..context import Context
from ..report import Outcome

_VERDICTS = ("passed", "refused", "random", "wrong", "crashed")
_LEAST_FLOAT_SHARE = 0.85
_FLOATS = {TensorProto.FLOAT, TensorProto.DOUBLE, TensorProto.FLOAT16, TensorProto.BFLOAT16}
_CODES = {getattr(TensorProto, f"{sign}INT{bits}") for sign in ("", "U") for bits in (4, 8, 16)}
_QUANTIZATION = re.compile("QuantizeLinear|DequantizeLinear|QLinear|Integer")
# What a run may refuse: quant-run takes no NaN, and a dropout cannot be trained.
_REFUSED_RUN = re.compile("NaN|training_mode")


@dataclass(frozen=True)
class Result:
    """What became of one case."""

    case: str
    operator: str
    verdict: str
    detail: str
    types: frozenset[int]


def check(context: Context, outcome: Outcome) -> None:
    """Runs the chosen cases."""
    options, cases = context.options, _load_cases()
    operators = {case.name: case.model.graph.node[0].op_type for case in cases}
    chosen = [
        case
        for index, case in enumerate(x for x in cases if re.search(options.match, x.name))
        if index % options.every == 0 or _QUANTIZATION.search(operators[case.name])
    ]
    results = []
    for case in chosen:
        values = [*case.model.graph.input, *case.model.graph.output]
        types = frozenset(value.type.tensor_type.elem_type for value in values)
        # A case of an operator's definition counts for that operator.
        operator = operators.get(case.name.partition("_expanded")[0], operators[case.name])
        results.append(Result(case.name, operator, *_judge(case, context), types))
    lines = (f"{each.case}\t{each.verdict}\t{each.detail}\n" for each in results)
    (context.folder / "cases.tsv").write_text("".join(lines))
    _summarize(results, outcome, is_whole=len(chosen) == len(cases))


def _load_cases() -> list[Any]:
    with warnings.catch_warnings(action="ignore"):
        from onnx.backend.test.case.node import collect_testcases

        return sorted(collect_testcases(None), key=lambda case: case.name)


def _array(value: Any) -> Array:
    array = numpy_helper.to_array(value) if isinstance(value, TensorProto) else np.asarray(value)
    return array.astype(storage(array.dtype))


def _judge(case: Any, context: Context) -> tuple[str, str]:
    folder = context.folder
    path, inputs, outputs = folder / "model.mlir", folder / "in.npz", folder / "out.npz"
    try:
        model = OnnxModel(case.model, folder, InputOptions())
        path.write_bytes(mlir_text(model.to_mlir()))
    except UserError as error:
        message = " ".join(str(error).split())
        is_fault = error.__cause__ is not None or "is malformed" in message
        return "crashed" if is_fault else "refused", message
    for given, expected in case.data_sets:
        write_tensors({x.name: _array(y) for x, y in zip(model.inputs, given, strict=True)}, inputs)
        command = [f"{context.compiler.tools}/quant-run", str(path), f"--output={outputs}"]
        command += ["--threads=1", *([f"--input={inputs}"] if model.inputs else [])]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        if done.returncode != 0:
            message = done.stderr.partition("error: ")[2].partition("\n")[0]
            is_refusal = done.returncode == 1 and _REFUSED_RUN.search(message)
            return "refused" if is_refusal else "crashed", message or f"status {done.returncode}"
        if model.random_results():
            return "random", ""
        with np.load(outputs) as archive:
            for (name, got), wanted in zip(archive.items(), map(_array, expected), strict=True):
                if how := _difference(got, wanted, case):
                    return "wrong", f"'{name}' {how}"
    return "passed", _self_check(model, path) if context.options.self_check else ""


def _difference(got: Array, wanted: Array, case: Any) -> str | None:
    """Takes the case's own tolerance.

    It is at least two steps of a half-precision type, and an f32's step at the largest element.
    """
    if got.shape != wanted.shape:
        return f"has the shape {got.shape}, not {wanted.shape}"
    if got.dtype != wanted.dtype and wanted.dtype.name != "bfloat16":
        return f"has the type {got.dtype}, not {wanted.dtype}"
    fits = got == wanted
    if is_float(wanted.dtype.name):
        rtol = max(case.rtol, {"float16": 2**-9, "bfloat16": 2**-6}.get(wanted.dtype.name, 0))
        got, wanted = got.astype(np.float64), wanted.astype(np.float64)
        atol = max(case.atol, 1e-7 * np.abs(wanted[np.isfinite(wanted)]).max(initial=0))
        fits = np.isclose(got, wanted, rtol, atol, equal_nan=True)
    return None if fits.all() else f"has {got[~fits][0]}, not {wanted[~fits][0]}"


def _self_check(model: OnnxModel, path: Path) -> str:
    try:
        notes = check_export(model, path)
    except UserError as error:
        return f"false alarm: {error}"
    return "checked" if any(note.startswith("checked") for note in notes) else "unchecked"


def _summarize(results: list[Result], outcome: Outcome, is_whole: bool) -> None:
    def row(title: str, members: list[Result]) -> list[object]:
        counts = Counter(each.verdict for each in members)
        return [title, len(members), *(counts[verdict] for verdict in _VERDICTS)]

    by_operator = defaultdict(list)
    for each in results:
        by_operator[each.operator].append(each)
    floats = [each for each in results if each.types & _FLOATS]
    plain = _FLOATS | _CODES | {TensorProto.INT32}
    codes = [x for x in results if _QUANTIZATION.search(x.operator) and x.types <= plain]
    head = ["Cases", *(verdict.capitalize() for verdict in _VERDICTS)]
    operator_rows = (row(*each) for each in sorted(by_operator.items()))
    outcome.add_table("By operator", ["Operator", *head], operator_rows)
    groups = {
        "All": results,
        "With a float tensor": floats,
        "Quantization in 4, 8 or 16 bits": codes,
    }
    outcome.add_table("In all", ["Group", *head], (row(*group) for group in groups.items()))
    details = (each.detail for each in results if each.verdict == "passed" and each.detail)
    if checks := Counter(detail.partition(":")[0] for detail in details):
        outcome.add_table("The exports' own check", ["Outcome", "Cases"], sorted(checks.items()))
    outcome.require(bool(results), "no case matches")
    for each in results:
        allowed = ["passed"] if each in codes else ["passed", "refused", "random"]
        outcome.require(each.verdict in allowed, f"{each.case}: {each.verdict}: {each.detail}")
    passed = sum(each.verdict == "passed" for each in floats)
    is_enough = not is_whole or passed >= _LEAST_FLOAT_SHARE * len(floats)
    outcome.require(is_enough, f"only {passed} of {len(floats)} cases with a float tensor pass")
