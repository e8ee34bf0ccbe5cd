"""The command line. Needs only the standard library, so that `--help` installs nothing."""

import argparse
import math
from pathlib import Path
from typing import NoReturn

from .errors import UserError
from .shapes import DynamicOption, ShapeOption

_EXAMPLES = """\
examples:
  quant-export timm/resnet18.a1_in1k -o model.mlir
  quant-export timm/resnet18.a1_in1k --images photos/ -o samples.npz
  quant-export sentence-transformers/all-MiniLM-L6-v2 --dynamic 0,1 -o model.mlir
  quant-export openai/whisper-tiny --encoder -o model.mlir
  quant-export openai/whisper-tiny --kv-cache 448 -o model.mlir
  quant-export openai/whisper-tiny --kv-cache 448 --audio clips/ -o samples/
  quant-export net.py:build --shape 1x3x32x32 -o model.mlir
  quant-export openai-community/gpt2 --kv-cache 1024 --weights-as-arguments -o graph.mlir
"""


class Parser(argparse.ArgumentParser):
    """Reports a wrong command line like any other bad input."""

    def error(self, message: str) -> NoReturn:
        """Raises instead of exiting with status 2."""
        raise UserError(f"{message} (see --help)")


def positive_integer(text: str) -> int:
    """Reads a count."""
    if not text.isdecimal() or int(text) == 0:
        raise argparse.ArgumentTypeError(f"expected a positive integer, not '{text}'")
    return int(text)


def _numbers(text: str) -> list[float]:
    try:
        numbers = [float(part) for part in text.split(",")]
    except ValueError:
        numbers = [math.nan]
    if not all(map(math.isfinite, numbers)):
        raise argparse.ArgumentTypeError(f"expected numbers such as 0.5,0.5,0.5, not '{text}'")
    return numbers


def parse_arguments(words: list[str]) -> argparse.Namespace:
    """Parses the command line, and rejects options that would have no effect."""
    parser = _make_parser()
    options = parser.parse_args(words)
    makes_samples = options.makes_samples = bool(options.images or options.text or options.audio)
    if not options.install and not (options.model and options.output):
        parser.error("a model and -o are required")
    if (options.mean or options.std) and not options.images:
        parser.error("--mean and --std need --images")
    if options.tokenizer and not options.text:
        parser.error("--tokenizer needs --text")
    if options.limit and not makes_samples:
        parser.error("--limit needs --images, --text or --audio")
    if (options.example_input or options.example_output) and makes_samples:
        parser.error("--example-input and --example-output go with a model, not with samples")
    if options.no_check and makes_samples:
        parser.error("--no-check goes with a model, not with samples")
    if options.all_logits and not options.kv_cache:
        parser.error("--all-logits needs --kv-cache")
    if options.encoder and options.kv_cache:
        parser.error("an encoder has no cache, so drop --encoder or --kv-cache")
    if options.dynamic and options.kv_cache:
        parser.error("--kv-cache decides which axes are dynamic, so drop --dynamic")
    return options


def _make_parser() -> Parser:
    parser = Parser(
        prog="quant-export",
        description="Writes a model as MLIR, or writes samples for it.",
        epilog=_EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    add = parser.add_argument
    add(
        "model",
        nargs="?",
        help="a timm or Hugging Face name or folder, FILE.py:FACTORY, or FILE.{pt2,onnx,mlir}",
    )
    add("-o", "--output", type=Path, help="a .mlir file; for samples, a .npz file or a folder")
    add("--install", action="store_true", help="install the pinned packages and stop")
    add("--encoder", action="store_true", help="take only an encoder-decoder model's encoder")
    add(
        "--weights-as-arguments",
        action="store_true",
        help="leave the weights out, as named arguments for --quant-bind-weights",
    )

    add = parser.add_argument_group("inputs").add_argument
    add(
        "--shape",
        action="append",
        default=[],
        type=ShapeOption.parse,
        metavar="[NAME=]SHAPE",
        help="an input's shape and, optionally, type: 1x3x224x224, ids=1x128xi64; repeatable",
    )
    add(
        "--dynamic",
        action="append",
        default=[],
        type=DynamicOption.parse,
        metavar="[NAME=]AXES",
        help="axes to leave dynamic, in one input or in all: 0, ids=0,1; repeatable",
    )

    add = parser.add_argument_group("models that generate tokens").add_argument
    add(
        "--kv-cache",
        type=positive_integer,
        metavar="N",
        help="take and update a key-value cache of N tokens; an encoder becomes its own function",
    )
    add("--all-logits", action="store_true", help="return every new token's logits, not the last")

    add = parser.add_argument_group("checking an export").add_argument
    add("--no-check", action="store_true", help="do not run the export beside its source")
    add("--example-input", type=Path, metavar="NPZ", help="also write one valid input")
    add("--example-output", type=Path, metavar="NPZ", help="also write the source's result for it")

    samples = parser.add_argument_group("samples")
    add = samples.add_mutually_exclusive_group().add_argument
    add("--images", type=Path, metavar="FOLDER", help="write a sample for each image")
    add("--text", type=Path, metavar="FILE", help="write a sample for each line")
    add("--audio", type=Path, metavar="FOLDER", help="write a sample for each sound file")
    add = samples.add_argument
    add("--limit", type=positive_integer, metavar="N", help="take only the first N")
    add("--mean", type=_numbers, metavar="R,G,B", help="subtracted from pixels in 0..1")
    add("--std", type=_numbers, metavar="R,G,B", help="divides the pixels after that")
    add("--tokenizer", metavar="NAME", help="a Hugging Face tokenizer, by name or folder")
    return parser
