"""The command line. Needs only the standard library."""

import os
from argparse import Namespace
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from qgraph_export.arguments import Parser, positive_integer
from qgraph_export.environment import PACKAGE_ROOT

from .workloads import (
    CALIBRATION_IMAGES,
    CALIBRATION_TEXT,
    EVALUATION_IMAGES,
    EVALUATION_TEXT,
    WORKLOADS,
)

PARTS = ("accuracy", "latency", "quantize", "memory", "deploy")


@dataclass(frozen=True)
class Option:
    """An option that only one check has."""

    flag: str
    parse: Callable[[str], object]
    default: object
    description: str
    # If there are any, the option is repeatable and gives a list of them.
    choices: tuple[str, ...] = ()


@dataclass(frozen=True)
class Check:
    """A command that replaces the benchmark. See docs/validation.md and low-bit-benchmarks.md."""

    # In `package`.
    module: str
    description: str
    # Relative to `QGRAPH_TEST_DATA`.
    data: tuple[str, ...] = ()
    options: tuple[Option, ...] = ()
    # Whether it runs quant-compile.
    compiles: bool = False
    package: str = "validation"


_TOKENS = Option("--tokens", positive_integer, 4096, "rounded up to whole windows of 512 (4096)")

CHECKS = {
    "accuracy": Check(
        "check",
        "Compares accuracy with ONNX Runtime, NNCF, torchao and llm-compressor.",
        (CALIBRATION_IMAGES, EVALUATION_IMAGES, CALIBRATION_TEXT, EVALUATION_TEXT),
        (
            Option(
                "--part",
                str,
                None,
                "repeatable; default: peers and latency",
                ("peers", "latency", "algorithms", "decoder", "search"),
            ),
            Option("--samples", positive_integer, None, "the most evaluation samples to score"),
            Option("--min-sqnr", float, 25.0, "the search's bound, in dB (25)"),
            _TOKENS,
        ),
        compiles=True,
        package="accuracy",
    ),
    "corpus": Check("corpus", "Quantizes models from other front ends.", ("models",)),
    "scaling": Check("scaling", "Times the annotation of large graphs.", ("models",)),
    "torchao": Check("pt2e", "Compares scales with torchao's PT2E.", (CALIBRATION_IMAGES,)),
    "detector": Check(
        "detector",
        "Compares a quantized detector's boxes with float.",
        (CALIBRATION_IMAGES, EVALUATION_IMAGES),
    ),
    "iree": Check(
        "iree", "Runs ResNet-18 in int8 under IREE.", (CALIBRATION_IMAGES, EVALUATION_IMAGES)
    ),
    "memory": Check(
        "memory",
        "Measures the memory and time to quantize a large model, and the memory to run it.",
        options=(Option("--layers", positive_integer, 120, "of 16 MiB each (120)"),),
        compiles=True,
    ),
    "perplexity": Check(
        "perplexity",
        "Measures a language model's perplexity under each scheme.",
        (EVALUATION_TEXT, CALIBRATION_TEXT),
        (_TOKENS,),
        compiles=True,
    ),
    "gemv": Check(
        "gemv",
        "Times 4-bit matrix-vector products beside ggml and ONNX Runtime.",
        options=(Option("--ggml", Path, None, "a folder with libggml-base and libggml-cpu"),),
    ),
    "moe": Check("moe", "Times a Mixtral block with 2 and with all of 8 experts.", compiles=True),
    "decode": Check("decode", "Times a compiled language model's generation.", compiles=True),
}


def parse_arguments(words: list[str]) -> Namespace:
    """Parses the command line.

    `command` is None for the benchmark, and `data` where `QGRAPH_TEST_DATA` is unset. `needs` lists
    what must be in that folder.
    """
    is_check = bool(words) and words[0] in CHECKS
    options = _parse_check(words[0], words[1:]) if is_check else _parse_benchmark(words)
    data = os.environ.get("QGRAPH_TEST_DATA")
    options.data = Path(data).resolve() if data else None
    return options


def _parse_check(command: str, words: list[str]) -> Namespace:
    check = CHECKS[command]
    parser = Parser(prog=f"bench {command}", description=check.description)
    parser.add_argument("--model", action="append", default=[], help="repeatable; default: all")
    for each in check.options:
        parser.add_argument(
            each.flag,
            action="append" if each.choices else "store",
            type=each.parse,
            default=each.default,
            choices=each.choices or None,
            help=each.description,
        )
    _add_build_option(parser, "validation")
    parser.set_defaults(command=command, needs=check.data, compiles=check.compiles)
    return parser.parse_args(words)


def _parse_benchmark(words: list[str]) -> Namespace:
    parser = Parser(
        prog="bench",
        description="Measures QGraph beside ONNX Runtime on the data in $QGRAPH_TEST_DATA.",
        epilog=f"bench {'|'.join(CHECKS)} runs a check instead; each has its own --help.",
    )
    add = parser.add_argument
    add("--model", action="append", choices=list(WORKLOADS), help="repeatable; default: all")
    add("--part", action="append", choices=PARTS, help="repeatable; default: all")
    add("--threads", action="append", type=positive_integer, help="repeatable; default: 1 and 2")
    add("--rounds", type=positive_integer, default=10, help="timed blocks for each process (10)")
    add("--runs", type=positive_integer, default=20, help="timed runs in a block (20)")
    add("--check", action="store_true", help="exit with status 1 if a target is missed")
    _add_build_option(parser, "bench")
    options = parser.parse_args(words)
    options.command = None
    options.compiles = True
    options.model = list(dict.fromkeys(options.model or WORKLOADS))
    options.part = options.part or PARTS
    options.threads = options.threads or [1, 2]
    chosen = map(WORKLOADS.__getitem__, options.model)
    options.needs = [
        name for each in chosen for name in (each.evaluation, each.calibration) if name
    ]
    return options


def _add_build_option(parser: Parser, subfolder: str) -> None:
    parser.add_argument(
        "--build",
        type=Path,
        default=PACKAGE_ROOT.parents[1] / "build",
        help=f"the build folder: tools come from its bin/, and files go to its {subfolder}/",
    )
