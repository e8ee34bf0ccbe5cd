"""Times each layer alone, in float and under each scheme, beside ONNX Runtime."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import onnx

from qgraph_export.frontends.onnx_file import OnnxModel
from qgraph_export.lowering import mlir_text
from qgraph_export.samples import write_tensors
from qgraph_export.shapes import InputOptions

from ..context import Context
from ..engines import confined, timed
from ..processes import Command, peer_command
from ..programs import link
from ..report import Outcome, progress
from ..timing import Plan, block_milliseconds
from . import peer
from .layers import SIZES, WEIGHT_ONLY, Layer

_FLOAT = "FLOAT"
_OURS, _LIBRARY, _PEER = "quant-run", "Library", "ONNX Runtime"
_PLAN = Plan(rounds=3)
# Above this many rows, a weight-only scheme is bound by the same arithmetic as float.
_FEW_ROWS, _LEAST_WEIGHT_ONLY_SPEED = 16, 0.95
_CODES = {"W8A8": np.int8, "A8W4": np.int8, "A16W8": np.int16}
_RECIPE = "version: 1\ninputs: quantized\noutputs: quantized\nrules: [{kind: '*', force: true}]\n"


def check(context: Context, outcome: Outcome) -> None:
    """Fails where a scheme is slower than float."""
    for size in context.options.size or SIZES:
        rows = []
        for name in context.select(SIZES[size]):
            layer = SIZES[size][name]
            times = _time(context, layer)
            for scheme in (_FLOAT, *layer.schemes):
                ours = times[_OURS, scheme]
                speed_up = times[_OURS, _FLOAT] / ours
                best = min(times[_PEER, _FLOAT], times.get((_PEER, scheme), np.inf))
                cells = (times.get((engine, scheme)) for engine in (_OURS, _LIBRARY, _PEER))
                shown = (f"{each * 1e3:,.1f}" if each else "" for each in cells)
                rows.append((name, f"`{scheme}`", *shown, f"{speed_up:.2f}", f"{best / ours:.2f}"))
                progress(" ".join(rows[-1]))
                has_many_rows = scheme in WEIGHT_ONLY and layer.inputs[0][-2] > _FEW_ROWS
                outcome.require(
                    speed_up >= (_LEAST_WEIGHT_ONLY_SPEED if has_many_rows else 1),
                    f"{size} {name}, {scheme}: {speed_up:.2f} times the speed of float",
                )
        head = ("Layer", "Scheme", _OURS, _LIBRARY, _PEER, "Over float", "Over the peer")
        outcome.add_table(f"{size.capitalize()} layers, in microseconds", head, rows)


def _time(context: Context, layer: Layer) -> dict[tuple[str, str], float]:
    """Returns the milliseconds of each engine and scheme."""
    commands = dict(_engines(context, layer))
    threads = context.options.threads
    named = {str(key): confined(command, threads) for key, command in commands.items()}
    blocks = block_milliseconds(named, _PLAN)
    return {key: min(blocks[str(key)]) for key in commands}


def _engines(context: Context, layer: Layer) -> Iterator[tuple[tuple[str, str], Command]]:
    folder, compiler, threads = context.folder, context.compiler, context.options.threads
    source, graph, sample = folder / "layer.onnx", folder / "layer.mlir", folder / "floats.npz"
    onnx.save(layer.model(), source)
    graph.write_bytes(mlir_text(OnnxModel(onnx.load(source), folder, InputOptions()).to_mlir()))
    write_tensors(layer.sample(), sample)
    for scheme in (_FLOAT, *layer.schemes):
        model, inputs = _quantize(context, graph, sample, scheme)
        yield (_OURS, scheme), timed(compiler.engine(model), inputs, threads)
        if context.options.library:
            library = compiler.compile(model, folder / scheme, "--cpu=native")
            raw = library / "inputs"
            raw.write_bytes(b"".join(each.tobytes() for each in np.load(inputs).values()))
            yield (_LIBRARY, scheme), [*link("timed", library), str(threads), raw]
        theirs = (source, sample) if scheme == _FLOAT else peer.quantize(source, sample, scheme)
        if theirs:
            yield (_PEER, scheme), timed([*peer_command("ort.run"), theirs[0]], theirs[1], threads)


def _quantize(context: Context, graph: Path, sample: Path, scheme: str) -> tuple[Path, Path]:
    """Returns the model and its input. Static schemes take and give codes, as inside a network."""
    model, inputs = graph.with_name(f"{scheme}.mlirbc"), sample
    flag = f"--quantize=scheme={scheme} algorithms=none repair=false"
    if scheme in _CODES:
        recipe, inputs = graph.with_name("recipe.yaml"), model.with_suffix(".npz")
        recipe.write_text(_RECIPE)
        flag += f' recipe="{recipe}" calibration="{sample}"'
        codes = {n: (x * 24).round().astype(_CODES[scheme]) for n, x in np.load(sample).items()}
        write_tensors(codes, inputs)
    return context.compiler.write(graph, model, flag), inputs
