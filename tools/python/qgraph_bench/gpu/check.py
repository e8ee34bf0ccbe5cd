"""Writes the folder that a machine with a GPU runs."""

import json
import shutil
from pathlib import Path

import numpy as np

from qgraph_export.environment import PACKAGE_ROOT, cache_folder
from qgraph_export.errors import list_few

from ..artifacts import refresh
from ..compiler import bind_flag
from ..context import Context
from ..deployment import library
from ..graphs import export
from ..report import Outcome, progress
from .catalog import Model, excerpt, models
from .checkpoints import matrices, write_checkpoint
from .matrices import cut

# Part of each fingerprint: raise it when a change to this package alters the cached files.
_REVISION = 1
_MOST_STORED_BYTES = 4 << 20


def check(context: Context, outcome: Outcome) -> None:
    """Compiles each model for the target, and stores it without its seeded weights."""
    options, rows = context.options, []
    known = models(tiny=options.tiny)
    chosen = [known[name] for name in context.select(known)]
    out = options.out or context.folder / "out"
    _write_program(out)
    for model in chosen:
        kept = _quantize(model, context)
        quantized, compiled = kept / "quantized.mlirbc", context.folder / "library"
        progress(f"compiling {quantized}")
        context.compiler.compile(quantized, compiled, f"--target={options.target}")
        weights, folder = compiled / "net.weights", out / model.name
        folder.mkdir(exist_ok=True)
        shapes = json.loads((kept / "shapes.json").read_text())
        missing = cut(weights, matrices(model, shapes), folder / "weights.zip")
        outcome.require(
            (folder / "weights.zip").stat().st_size <= _MOST_STORED_BYTES,
            f"{model.name}: its weights file lacks the seeded codes of "
            + list_few([each.name for each in missing]),
        )
        for path in (compiled / "libnet.so", kept / "expected.npz"):
            shutil.copy(path, folder)
        manifest = {"target": options.target, "tiny": options.tiny, "shapes": shapes}
        (folder / "manifest.json").write_text(json.dumps(manifest))
        stored = sum(path.stat().st_size for path in folder.iterdir())
        rows.append((model.name, f"{weights.stat().st_size / 1e6:.1f}", f"{stored / 1e6:.1f}"))
        shutil.rmtree(compiled)
    outcome.add_table(f"Run {out / 'run.py'}", ("Model", "Weights, MB", "Stored, MB"), rows)


def _write_program(out: Path) -> None:
    for package in ("qgraph_bench", "qgraph_export"):
        ignore = shutil.ignore_patterns("__pycache__")
        shutil.copytree(PACKAGE_ROOT / package, out / package, ignore=ignore, dirs_exist_ok=True)
    shutil.copy(Path(__file__).with_name("run.py"), out)


def _quantize(model: Model, context: Context) -> Path:
    """Returns the folder of the quantized model and the CPU's results, which outlast the tools."""
    options, compiler = context.options, context.compiler
    kept = cache_folder() / "gpu-models" / f"{model.name}{'-tiny' * options.tiny}"
    scratch, first = context.folder / "scratch", model.cases[0]

    def fill() -> None:
        checkpoint = scratch / "checkpoint"
        checkpoint.mkdir(parents=True)
        (kept / "shapes.json").write_text(json.dumps(write_checkpoint(model, checkpoint)))
        if first.length:
            form, settings = f"--kv-cache={first.length}", ""
        else:
            samples = scratch / "samples.npz"
            np.savez(samples, **model.inputs(first))
            form = f"--shape={'x'.join(map(str, first.shape))}"
            settings = f'calibration="{samples}" algorithms=none'
        graph = export(scratch / "graph", [str(checkpoint), form])
        flags = (bind_flag(checkpoint), f"--quantize=scheme={model.scheme} {settings}")
        quantized = compiler.write(graph, kept / "quantized.mlirbc", *flags)
        # A process loads the library at one path only once.
        _write_expected(model, compiler.compile(quantized, scratch / model.name), kept)
        shutil.rmtree(scratch)

    if options.requantize:
        shutil.rmtree(kept, ignore_errors=True)
    refresh(kept, (_REVISION, model.config, model.scheme, model.cases), (), fill)
    return kept


def _write_expected(model: Model, compiled: Path, kept: Path) -> None:
    with library.load(compiled) as cpu:
        expected = {}
        for case in model.cases:
            inputs = model.inputs(case)
            result = cpu.run([inputs[name] for name in cpu.inputs if name in inputs])
            expected[case.name] = excerpt(result)
            expected[f"shape of {case.name}"] = np.array(result.shape)
    np.savez(kept / "expected.npz", **expected)
