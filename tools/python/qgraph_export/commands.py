"""What quant-export does for a command line."""

import logging
import os
import sys
import warnings
from argparse import Namespace
from collections.abc import Iterable
from pathlib import Path

from .arguments import parse_arguments
from .audio import find_clips
from .errors import UserError, debugging, run_tool
from .files import check_apart, check_output_file
from .frontends import load_model
from .images import find_images, image_input, image_samples, plain_transform
from .model import Model, ModelOptions, Tensors
from .reads import named_sources
from .samples import (
    check_sample_output,
    is_stacked,
    write_sample_folders,
    write_samples,
    write_tensors,
)
from .shapes import InputOptions
from .text import load_tokenizer, read_lines, text_samples

_MOST_CONDITIONS = 6


def main(words: list[str]) -> int:
    """Runs one command line and returns the exit status."""

    def body() -> int:
        options = parse_arguments(words)
        silence_libraries()
        if options.makes_samples:
            _export_samples(options)
        else:
            _export_model(options)
        return 0

    return run_tool("quant-export", body)


def silence_libraries() -> None:
    """Hides the libraries' deprecation notices and logged tracebacks, unless debugging."""
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    if debugging():
        return
    warnings.simplefilter("ignore")
    # Transformers' warnings stay, since they tell of tensors that the model leaves unused.
    logging.getLogger("torch").setLevel(logging.CRITICAL)
    # Importing PyTorch sets its loggers' levels anew, from this variable.
    os.environ.setdefault("TORCH_LOGS", "-all")
    if not sys.stderr.isatty():
        os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")


def _load(options: Namespace) -> Model:
    settings = ModelOptions(
        needs_weights=bool(options.example_output) or not options.weights_as_arguments,
        cache_capacity=options.kv_cache,
        all_logits=options.all_logits,
        encoder_only=options.encoder,
        makes_samples=options.makes_samples,
    )
    outputs = {
        "-o": options.output,
        "--example-input": options.example_input,
        "--example-output": options.example_output,
    }
    check_apart(outputs, named_sources(options))
    model = load_model(options.model, InputOptions(options.shape, options.dynamic), settings)
    check_apart(outputs, model.sources)
    if options.makes_samples and len(model.functions()) > 1 and is_stacked(options.output):
        raise UserError(
            "an encoder and a decoder have samples of their own, so -o must be a folder"
        )
    return model


def _export_model(options: Namespace) -> None:
    from .check import check_export
    from .check.graph import check_graph
    from .check.runner import find_tool
    from .lowering import write_mlir

    if options.output.suffix.lower() in (".npz", ".npy"):
        raise UserError(f"to write samples to '{options.output}', give --images, --text or --audio")
    for path in filter(None, (options.output, options.example_input, options.example_output)):
        check_output_file(path)
    if not options.no_check:
        find_tool("quant-run")
    model = _load(options)
    example = model.example() if options.example_input or options.example_output else {}
    results = model.run(example) if options.example_output else {}
    module = model.to_mlir(weights_as_arguments=options.weights_as_arguments)
    notes: list[str] = []

    def check(path: Path) -> None:
        notes.extend((check_graph if options.weights_as_arguments else check_export)(model, path))

    write_mlir(module, options.output, None if options.no_check else check)
    if options.example_input:
        write_tensors(example, options.example_input)
    if options.example_output:
        write_tensors(results, options.example_output)
    _describe_export(model, options, notes)


def _describe_export(model: Model, options: Namespace, notes: list[str]) -> None:
    functions = model.functions()
    for name, function in functions.items():
        label = f"@{name} " if len(functions) > 1 else ""
        _report(f"{options.output}: {label}takes {_describe_inputs(function, options)}")
        if conditions := function.conditions():
            more = len(conditions) - _MOST_CONDITIONS
            shown = "; ".join(conditions[:_MOST_CONDITIONS])
            notes.append(f"{label}traced for: {shown}" + (f"; and {more} more" if more > 0 else ""))
    for note in notes:
        _report(note)


def _describe_inputs(model: Model, options: Namespace) -> str:
    caches = set(model.initial_state())
    if options.kv_cache:
        caches |= {each.name for each in model.inputs if each.name.startswith("cross.")}
    takes = [str(each) for each in model.inputs if each.name not in caches]
    if caches:
        takes.append(f"{len(caches)} caches")
    if options.weights_as_arguments:
        takes.append("its weights")
    return ", ".join(takes)


def _export_samples(options: Namespace) -> None:
    check_sample_output(options.output)
    make = _image_samples if options.images else _text_samples if options.text else _audio_samples
    model, samples = make(options)
    if len(model.functions()) == 1:
        _report(f"{options.output}: {write_samples(samples, options.output)} sample(s)")
        return
    counts = write_sample_folders(model.samples_by_function(samples), options.output)
    for name, count in counts.items():
        _report(f"{options.output / name}: {count} sample(s)")


def _image_samples(options: Namespace) -> tuple[Model, Iterable[Tensors]]:
    paths = find_images(options.images)[: options.limit]
    model = _load(options)
    target = image_input(model.inputs)
    _check_batches(len(paths), model, options)
    transform = None if options.mean or options.std else model.image_transform()
    if transform is None:
        transform = plain_transform(target, options.mean or [0.0], options.std or [1.0])
    return model, image_samples(paths, transform, target)


def _text_samples(options: Namespace) -> tuple[Model, Iterable[Tensors]]:
    lines = read_lines(options.text)[: options.limit]
    model = _load(options)
    tokenizer = load_tokenizer(options.tokenizer) if options.tokenizer else model.tokenizer()
    _check_batches(len(lines), model, options)
    state = model.initial_state()
    inputs = [each for each in model.inputs if each.name not in state]
    # The prompts of a batch end together, so that one step continues them all.
    pad_left = bool(state) and inputs[0].sizes[0] > 1
    ragged = not is_stacked(options.output)
    return model, text_samples(lines, tokenizer, inputs, ragged=ragged, pad_left=pad_left)


def _audio_samples(options: Namespace) -> tuple[Model, Iterable[Tensors]]:
    paths = find_clips(options.audio)[: options.limit]
    model = _load(options)
    _check_batches(len(paths), model, options)
    return model, model.audio_samples(paths, ragged=not is_stacked(options.output))


def _check_batches(count: int, model: Model, options: Namespace) -> None:
    """Makes sure that a model with a fixed batch size can read the samples back."""
    first = model.inputs[0]
    batch = 1 if 0 in first.dynamic else first.sizes[0]
    if batch > 1 and not is_stacked(options.output):
        raise UserError(f"a folder holds batches of one, but the model takes {first}: use .npz")
    if count % batch:
        raise UserError(f"{count} sample(s) do not fill batches of {batch}: see --limit")


def _report(message: str) -> None:
    print(message, file=sys.stderr)
