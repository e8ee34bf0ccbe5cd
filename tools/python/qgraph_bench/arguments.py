"""The command line. Needs only the standard library."""

import os
from argparse import ArgumentTypeError, Namespace
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from qgraph_export.arguments import Parser, positive_integer
from qgraph_export.environment import PACKAGE_ROOT

from .workloads import CLIPS, DECODERS, IMAGES, TEXT, WORKLOADS
from .zoo.variants import VARIANT_NAMES

SPEED_PARTS = (
    *("limits", "gemm", "dynamic", "gemv"),
    *("latency", "further", "avx2", "decoder", "quantize"),
)
MODEL_PARTS = ("accuracy", "float", "memory", "deploy")
_PARTS_WITH_DATA = {"latency", "further", "avx2", "quantize", *MODEL_PARTS}
_GEMV_SCHEMES = ("W4A8_DYNAMIC", "W4A16", "W8A8_DYNAMIC", "W8A16")


@dataclass(frozen=True)
class Check:
    """A command that replaces the benchmark."""

    # Relative to this package. It has a function `check(context, outcome)`.
    module: str
    description: str
    # Relative to `QGRAPH_TEST_DATA`.
    data: Sequence[str] = ()
    # The arguments of `add_argument` for each option that only this check has.
    options: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)


def _count(default: int | None, description: str) -> dict[str, Any]:
    return {"type": positive_integer, "default": default, "help": description}


def _text(default: str, description: str) -> dict[str, Any]:
    return {"default": default, "help": description}


def _switch(description: str) -> dict[str, Any]:
    return {"action": "store_true", "help": description}


def _some_of(choices: Sequence[str], default: str) -> dict[str, Any]:
    return {"action": "append", "choices": choices, "help": f"repeatable; default: {default}"}


_TOKENS = _count(4096, "rounded up to whole windows of 512 (4096)")
_ACCURACY_PARTS = ("peers", "latency", "algorithms", "decoder", "search")

CHECKS = {
    "accuracy": Check(
        ".accuracy.check",
        "Compares accuracy with ONNX Runtime, NNCF, torchao and llm-compressor.",
        (*IMAGES, *TEXT),
        {
            "--part": _some_of(_ACCURACY_PARTS, "peers and latency"),
            "--samples": _count(None, "the most evaluation samples to score"),
            "--min-sqnr": {"type": float, "default": 30, "help": "the search's bound, in dB (30)"},
            "--tokens": _TOKENS,
        },
    ),
    "zoo": Check(
        ".zoo.check",
        "Quantizes pretrained models of many kinds with default settings, and scores them.",
        (*IMAGES, *TEXT, *CLIPS),
        {
            "--variant": {"type": str.lower, **_some_of(VARIANT_NAMES, "all")},
            "--jobs": _count(None, "models at a time; default: one a CPU, to 4"),
            "--export-only": _switch(
                "fill the cache and compare float with PyTorch; quantize nothing"
            ),
            "--reuse-exports": _switch("keep cached exports although the exporter has changed"),
        },
    ),
    "sweep": Check(
        ".sweep.check",
        "Times each kind of layer under each scheme, beside float and ONNX Runtime.",
        options={
            "--size": _some_of(("small", "large"), "both"),
            "--threads": _count(1, "of every engine (1)"),
            "--library": _switch("also time each compiled library, which is slow to make"),
        },
    ),
    "onnx-nodes": Check(
        ".onnx.nodes",
        "Exports and runs ONNX's own node tests, and counts the outcomes by operator.",
        options={
            "--match": _text("", "only the cases whose name has this regular expression"),
            "--every": _count(1, "only every Nth case, and those of quantization"),
            "--self-check": _switch("also count the right exports that their own check refuses"),
        },
    ),
    "onnx-models": Check(
        ".onnx.models", "Runs published ONNX files beside ONNX Runtime, and times both."
    ),
    "corpus": Check(".validation.corpus", "Quantizes models from other front ends.", ["models"]),
    "scaling": Check(".validation.scaling", "Times the annotation of large graphs.", ["models"]),
    "torchao": Check(
        ".validation.pt2e", "Compares scales with torchao's PT2E.", [IMAGES.calibration]
    ),
    "detector": Check(
        ".validation.detector", "Compares a quantized detector's boxes with float.", IMAGES
    ),
    "iree": Check(".validation.iree", "Runs ResNet-18 in int8 under IREE.", IMAGES),
    "memory": Check(
        ".validation.memory",
        "Measures the memory and time to quantize a large model, and the memory to run it.",
        options={"--layers": _count(120, "of 16 MiB each (120)")},
    ),
    "perplexity": Check(
        ".validation.perplexity",
        "Measures a language model's perplexity under each scheme.",
        TEXT,
        {"--tokens": _TOKENS},
    ),
    "caches": Check(
        ".validation.caches",
        "Measures a language model's perplexity under each format of its key-value cache.",
        TEXT,
        {"--tokens": _count(8192, "rounded up to whole windows of 2,048 (8192)")},
    ),
    "moe": Check(".validation.moe", "Times a Mixtral block with 2 and with all of 8 experts."),
    "decode": Check(".validation.decode", "Times a compiled language model's generation."),
    "gpu-models": Check(
        ".gpu.check",
        "Compiles whole models into a folder whose run.py times them on a GPU, beside PyTorch.",
        options={
            "--out": {"type": Path, "help": "the folder; default: validation/gpu-models/out"},
            "--target": _text("cuda", "cuda (default), or cpu to try the folder without one"),
            "--tiny": _switch("take small sizes"),
            "--requantize": _switch("export and quantize again, rather than only compile"),
        },
    ),
}


def parse_arguments(words: list[str]) -> Namespace:
    """Parses the command line.

    `command` is None for the benchmark, and `data` where `QGRAPH_TEST_DATA` is unset. `needs` lists
    what must be in that folder.
    """
    if words[:1] == ["gemv"]:
        words = ["--part=gemv", "--check", *words[1:]]
    is_check = bool(words) and words[0] in CHECKS
    options = _parse_check(words[0], words[1:]) if is_check else _parse_benchmark(words)
    data = os.environ.get("QGRAPH_TEST_DATA")
    options.data = Path(data).resolve() if data else None
    return options


def _parse_check(command: str, words: list[str]) -> Namespace:
    check = CHECKS[command]
    parser = Parser(prog=f"bench {command}", description=check.description)
    parser.add_argument("--model", action="append", default=[], help="repeatable; default: all")
    for flag, settings in check.options.items():
        parser.add_argument(flag, **settings)
    _add_build_option(parser, "validation")
    parser.set_defaults(command=command, needs=check.data)
    return parser.parse_args(words)


def _parse_benchmark(words: list[str]) -> Namespace:
    parser = Parser(
        prog="bench",
        description="Measures QGraph beside its peers. Models read the data in $QGRAPH_TEST_DATA.",
        epilog=f"bench {'|'.join(CHECKS)} runs a check instead; each has its own --help.",
    )
    rows = parser.add_argument_group("rows (each repeatable)")
    add: Callable[..., object] = partial(rows.add_argument, action="append")
    add("--part", choices=SPEED_PARTS + MODEL_PARTS, help=f"default: up to {SPEED_PARTS[-1]}")
    add("--threads", type=positive_integer, help="default: 1 and 2")
    add("--shape", type=_gemm_shape, metavar="MxKxN", help="of gemm and dynamic")
    add("--scheme", type=str.upper, choices=_GEMV_SCHEMES, help="of gemv; default: all")
    add("--model", choices=list(WORKLOADS), help="default: each part's own")
    add("--batch", type=positive_integer, help="of latency and avx2; default: 1 and 8")
    add("--tokens", type=positive_integer, help="in the decoder's prompt; default: 128 and 2048")
    add("--decoder", type=str.upper, choices=list(DECODERS), help="SmolLM2's size; default: both")
    add = parser.add_argument
    add("--rounds", type=positive_integer, help="timed blocks for each engine; default: fitted")
    add("--runs", type=positive_integer, help="timed runs in a block; default: fitted")
    add("--seed", type=positive_integer, default=1, help="of dynamic's random shapes; default: 1")
    add("--ggml", type=Path, metavar="FOLDER", help="another libggml-base and -cpu, for gemv")
    add("--json", type=_new_file, metavar="FILE", help="also write every value as JSON")
    add("--plot", type=_new_file, metavar="FILE", help="also draw the ratios as SVG")
    add("--check", action="store_true", help="exit with status 1 if a target is missed")
    _add_build_option(parser, "bench")
    options = parser.parse_args(words)
    defaults = {
        "part": SPEED_PARTS,
        "threads": (1, 2)[: len(os.sched_getaffinity(0))],
        "shape": (),
        "scheme": _GEMV_SCHEMES,
        "model": (),
        "batch": (1, 8),
        "tokens": (128, 2048),
        "decoder": DECODERS,
    }
    for name, default in defaults.items():
        setattr(options, name, list(dict.fromkeys(getattr(options, name) or default)))
    options.command = None
    chosen = map(WORKLOADS.__getitem__, options.model or WORKLOADS)
    needs = [name for each in chosen for name in each.data]
    options.needs = needs if _PARTS_WITH_DATA & set(options.part) else []
    return options


def _gemm_shape(text: str) -> tuple[int, ...]:
    if text.count("x") != 2:
        raise ArgumentTypeError(f"expected MxKxN, such as 128x768x3072, not '{text}'")
    return tuple(map(positive_integer, text.split("x")))


def _new_file(text: str) -> Path:
    """Finds a wrong path before the measurements, not after them."""
    if not Path(text).parent.is_dir() or Path(text).is_dir():
        raise ArgumentTypeError(f"expected a file in an existing folder, not '{text}'")
    return Path(text)


def _add_build_option(parser: Parser, subfolder: str) -> None:
    parser.add_argument(
        "--build",
        type=Path,
        default=PACKAGE_ROOT.parents[1] / "build",
        help=f"the build folder: tools come from its bin/, and files go to its {subfolder}/",
    )
