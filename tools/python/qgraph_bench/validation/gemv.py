"""Times 4-bit matrix-vector products that stream from memory, beside ggml and ONNX Runtime."""

import math
import shutil
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

import numpy as np

from ..ggml_run import Ggml
from ..metrics import sqnr
from ..processes import Command, python_module, run
from ..report import progress
from ..timing import least_milliseconds
from .chains import Chain, ChainFiles
from .compiler import bind_flag
from .context import Context
from .nbits import quantize_chain, set_accuracy_level
from .outcome import Outcome

_WIDTH, _GROUP_SIZE = 4096, 32
_INT8, _FLOAT = "int8", "f32"
_SCHEMES = {_INT8: "W4A8_DYNAMIC", _FLOAT: "W4A16"}
_ACCURACY_LEVELS = {_INT8: 4, _FLOAT: 1}
_CACHES_OF_CODES = 3
_FEWEST_MATRICES = 16
_THREADS = (1, 2)
_ROUNDS, _RUNS = 12, 4
_LIMIT = 1.1
# A 4-bit matrix adds noise at about -21 dB. An engine that computes something else adds far more.
_LEAST_SQNR_OF_A_MATRIX = 17


@dataclass(frozen=True)
class _Engine:
    """A command that takes quant-run's options."""

    name: str
    activations: str
    command: Command
    is_peer: bool = True


def check(context: Context) -> Outcome:
    """Fails if a scheme is slower than its limit allows, or an engine's result is wrong."""
    context.select(())
    cache = _last_level_cache_bytes()
    count = max(_FEWEST_MATRICES, math.ceil(_CACHES_OF_CODES * cache / (_WIDTH**2 / 2)))
    chain = Chain(_WIDTH, count)
    outcome = Outcome()
    outcome.sections.append(f"{count} matrices; the last-level cache has {cache / 2**20:.0f} MiB.")
    try:
        files = chain.write(context.folder / "chain")
        engines = _ggml_engines(context.options.ggml, chain, files, outcome)
        engines = [*_our_engines(context, files), *engines, *_ort_engines(chain, files)]
        engines.sort(key=lambda engine: engine.activations != _INT8)
        _check_results(engines, chain, files, outcome)
        _time(engines, chain, files, outcome)
    finally:
        shutil.rmtree(context.folder)
    return outcome


def _last_level_cache_bytes() -> int:
    sizes = Path("/sys/devices/system/cpu/cpu0/cache").glob("index*/size")
    return 1024 * max((int(size.read_text().strip().rstrip("K")) for size in sizes), default=0)


def _our_engines(context: Context, files: ChainFiles) -> list[_Engine]:
    progress("quantizing")
    recipe = files.folder / "recipe.yaml"
    recipe.write_text(f"version: 1\ngroup-size: {_GROUP_SIZE}\nsymmetric-weights: true\n")
    engines = []
    for activations, scheme in _SCHEMES.items():
        flags = (bind_flag(files.checkpoint), f'--quantize=scheme={scheme} recipe="{recipe}"')
        model = context.compiler.write(files.graph, files.folder / f"{scheme}.mlirbc", *flags)
        command = [context.compiler.tools / "quant-run", model]
        engines.append(_Engine(f"QGraph `{scheme}`", activations, command, is_peer=False))
    files.checkpoint.unlink()
    return engines


def _ggml_engines(
    folder: Path | None, chain: Chain, files: ChainFiles, outcome: Outcome
) -> list[_Engine]:
    if folder is None:
        outcome.sections.append("ggml: skipped, since no --ggml names its libraries.")
        return []
    ggml = Ggml(folder)
    outcome.sections.append(f"ggml's backend is `{ggml.path.name}`.")
    weight = files.folder / "first-weight.npy"
    np.save(weight, chain.first_weight)
    command = [*python_module("ggml_run"), folder, weight, str(chain.layers)]
    engines = [_Engine("ggml Q4_0", _INT8, command)]
    if ggml.repacked_buffer_type():
        engines.append(_Engine("ggml Q4_0, repacked", _INT8, [*command, "--repack"]))
    return engines


def _ort_engines(chain: Chain, files: ChainFiles) -> list[_Engine]:
    progress("quantizing with ONNX Runtime")
    model = quantize_chain(chain.weights(), 1, _GROUP_SIZE, symmetric=True)
    engines = []
    for activations, level in _ACCURACY_LEVELS.items():
        set_accuracy_level(model, level)
        path = files.folder / f"level-{level}.onnx"
        path.write_bytes(model.SerializeToString())
        name = f"ONNX Runtime {version('onnxruntime')}, `accuracy_level` {level}"
        engines.append(_Engine(name, activations, [*python_module("ort_run"), path]))
    return engines


def _check_results(
    engines: list[_Engine], chain: Chain, files: ChainFiles, outcome: Outcome
) -> None:
    expected, output = chain.expected(), files.folder / "result.npz"
    least = _LEAST_SQNR_OF_A_MATRIX - 10 * math.log10(chain.layers)
    for engine in engines:
        run([*engine.command, f"--input={files.input}", "--threads=1", f"--output={output}"])
        (result,) = np.load(output).values()
        decibels = sqnr(result, expected)
        progress(f"{engine.name}: {decibels:.1f} dB after all matrices")
        outcome.require(decibels >= least, f"{engine.name}: the result has {decibels:.1f} dB")


def _time(engines: list[_Engine], chain: Chain, files: ChainFiles, outcome: Outcome) -> None:
    rows = {engine.name: [engine.activations, engine.name] for engine in engines}
    for threads in _THREADS:
        progress(f"timing on {threads} thread(s)")
        options = (f"--input={files.input}", f"--threads={threads}", "--benchmark-blocks")
        commands = {engine.name: [*engine.command, *options] for engine in engines}
        times = least_milliseconds(commands, _ROUNDS, _RUNS, threads)
        for engine in engines:
            peers = [e for e in engines if e.is_peer and e.activations == engine.activations]
            ratio = times[engine.name] / min(times[peer.name] for peer in peers)
            shown = "" if engine.is_peer else f"{ratio:.2f}"
            rows[engine.name] += [f"{times[engine.name] / chain.layers:.3f} ms", shown]
            outcome.require(
                engine.is_peer or ratio <= _LIMIT,
                f"{engine.name}, {threads} thread(s): {ratio:.2f} times the faster peer's time",
            )
    columns = (each for n in _THREADS for each in (f"{n} thread{'s' * (n > 1)}", "Ratio"))
    title = f"Time of one 1x{_WIDTH}x{_WIDTH} product"
    outcome.add_table(title, ("Activations", "Engine", *columns), rows.values())
