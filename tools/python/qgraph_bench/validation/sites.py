"""Reads the sites of a calibrated model: who reads each, its group, and its parameters."""

import ast
import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from qgraph_export.model import Array

from ..compiler import Compiler

_LAYER = re.compile(r"^layer \S+ \((\w+)\)\n((?:  .*\n)*)", re.MULTILINE)
_GROUP = re.compile(r"^group .*\n((?:  .*\n)*)", re.MULTILINE)
_ANNOTATE = re.compile(r'qgraph\.annotate \S+ as "([^"]+)"')
_RANGE = re.compile(r" range \[(\S+), (\S+)\]")
_CONSTANT = re.compile(r"(%\w+) = arith\.constant (dense\w*)<([^>]+)> : tensor<(?:\d+x)?[fi]32>")
# A blob starts with four bytes of alignment.
_RESOURCE = re.compile(r'^ +(\S+): "0x\w{8}(\w+)"', re.MULTILINE)
_DEQUANTIZE = re.compile(r"qgraph\.dequantize %\w+, (%\w+)(?:, (%\w+))? .* loc\((#\w+)\)")
_LOCATION = re.compile(r'^(#\w+) = loc\(".*":(\d+):\d+\)', re.MULTILINE)


@dataclass(frozen=True)
class Parameters:
    """One scale, or one for each channel, and the zero point."""

    scale: Array
    zero_point: int


@dataclass(frozen=True)
class Site:
    """A quantized tensor. `group` is the name of the first site that it shares a scale with."""

    name: str
    group: str
    parameters: Parameters
    # What calibration saw; a weight or a bias has none.
    extremes: tuple[float, float] | None


@dataclass(frozen=True)
class Layer:
    """A layer and the sites that it reads, in the order of its operands."""

    kind: str
    reads: list[Site]


def calibrate(compiler: Compiler, model: Path, samples: Path) -> list[Layer]:
    """Quantizes a model with the default settings, and returns its layers in order."""
    calibrated = model.with_suffix(".calibrated.mlir")
    passes = ("--quant-prepare", "--quant-annotate", f"--quant-calibrate=calibration={samples}")
    report = compiler.opt(model, *passes, "--quant-explain", "-o", calibrated)
    groups: dict[str, str] = {}
    for members in (re.findall(r"  (\S+) saw ", text) for text in _GROUP.findall(report)):
        groups.update(dict.fromkeys(members, members[0]))
    parameters = _parameters_by_line(compiler, calibrated)
    sites = {}
    for number, line in enumerate(calibrated.read_text().splitlines(), start=1):
        if (match := _ANNOTATE.search(line)) and number in parameters:
            name, seen = match[1], _RANGE.search(line)
            extremes = (float(seen[1]), float(seen[2])) if seen else None
            sites[name] = Site(name, groups.get(name) or name, parameters[number], extremes)
    return [
        Layer(kind, [sites[site] for site in re.findall(r"reads (\S+):", text)])
        for kind, text in _LAYER.findall(report)
    ]


def _parameters_by_line(compiler: Compiler, calibrated: Path) -> dict[int, Parameters]:
    """Converts the model. Each dequantize op has the line of its annotation as its location."""
    text = compiler.opt(
        calibrated,
        "--quant-convert",
        "--mlir-print-debuginfo",
        "--mlir-print-elementsattrs-with-hex-if-larger=-1",
    )
    constants = {name: (form, value) for name, form, value in _CONSTANT.findall(text)}
    resources, lines = dict(_RESOURCE.findall(text)), dict(_LOCATION.findall(text))

    def read(name: str) -> Array:
        form, value = constants[name]
        if form == "dense_resource":
            return np.frombuffer(bytes.fromhex(resources[value]), np.float32)
        return np.atleast_1d(np.array(ast.literal_eval(value), np.float32))

    return {
        int(lines[place]): Parameters(read(scale), int(read(zero_point)[0]) if zero_point else 0)
        for scale, zero_point, place in _DEQUANTIZE.findall(text)
    }
