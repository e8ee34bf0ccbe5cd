"""Describes a model's inputs, and applies `--shape` and `--dynamic` to that description."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from .errors import UserError

# MLIR's spelling of each element type, and NumPy's.
DTYPES = {
    "f16": "float16",
    "bf16": "bfloat16",
    "f32": "float32",
    "f64": "float64",
    "i1": "bool",
    "i8": "int8",
    "ui8": "uint8",
    "i16": "int16",
    "ui16": "uint16",
    "i32": "int32",
    "ui32": "uint32",
    "i64": "int64",
    "ui64": "uint64",
}


@dataclass(frozen=True)
class Input:
    """One argument. Along a dynamic axis, `shape` holds the size of an example."""

    name: str
    shape: tuple[int, ...] | None
    dtype: str = "float32"
    dynamic: frozenset[int] = frozenset()

    @property
    def sizes(self) -> tuple[int, ...]:
        """The shape, which must be known by now."""
        if self.shape is None:
            raise UserError(
                f"the shape of input '{self.name}' is unknown: "
                f"give its sizes as in --shape {self.name}=AxBxC"
            )
        return self.shape

    def __str__(self) -> str:
        sizes = ["?" if axis in self.dynamic else str(n) for axis, n in enumerate(self.sizes)]
        element = next((key for key, name in DTYPES.items() if name == self.dtype), self.dtype)
        return f"{self.name}: {'x'.join([*sizes, element])}"


@dataclass(frozen=True)
class ShapeOption:
    """The value of one `--shape`."""

    name: str | None
    shape: tuple[int, ...]
    dtype: str | None = None

    @staticmethod
    def parse(text: str) -> "ShapeOption":
        """Reads `[NAME=]1x3x224x224[xTYPE]`."""
        name, _, value = text.rpartition("=")
        parts = re.split("[x,]", value.lower())
        dtype = DTYPES[parts.pop()] if parts[-1] in DTYPES else None
        if not all(part.isdecimal() and int(part) > 0 for part in parts):
            raise UserError(
                f"bad --shape '{text}': expected positive sizes and an optional type "
                f"({', '.join(DTYPES)}), as in 1x3x224x224 or ids=1x128xi64"
            )
        return ShapeOption(name or None, tuple(map(int, parts)), dtype)


@dataclass(frozen=True)
class DynamicOption:
    """The value of one `--dynamic`."""

    name: str | None
    axes: frozenset[int]

    @staticmethod
    def parse(text: str) -> "DynamicOption":
        """Reads `[NAME=]AXIS[,AXIS...]`."""
        name, _, value = text.rpartition("=")
        if not all(part.isdecimal() for part in value.split(",")):
            raise UserError(f"bad --dynamic '{text}': expected axes, as in 0 or ids=0,1")
        return DynamicOption(name or None, frozenset(map(int, value.split(","))))


@dataclass(frozen=True)
class InputOptions:
    """All that the user said about the inputs."""

    shapes: Sequence[ShapeOption] = ()
    dynamic: Sequence[DynamicOption] = ()

    def apply(self, defaults: Sequence[Input]) -> list[Input]:
        """Returns the model's own description of its inputs with these options applied."""
        inputs = {each.name: each for each in defaults}
        for name, option in self._shapes_by_input(defaults):
            old = _find(inputs, name)
            if old.shape is not None and len(old.shape) != len(option.shape):
                raise UserError(f"--shape has {len(option.shape)} axes, but the input is {old}")
            inputs[name] = Input(name, option.shape, option.dtype or old.dtype)
        for dynamic in self.dynamic:
            chosen = [_find(inputs, dynamic.name)] if dynamic.name else list(inputs.values())
            last = max(dynamic.axes)
            if all(last >= len(each.sizes) for each in chosen):
                raise UserError(f"--dynamic: no axis {last} in {', '.join(map(str, chosen))}")
            for each in chosen:
                axes = {axis for axis in dynamic.axes if axis < len(each.sizes)}
                inputs[each.name] = replace(each, dynamic=each.dynamic | axes)
        return list(inputs.values())

    def choose_sizes(self, declared: Sequence[Input], fact: str) -> list[Input]:
        """For a model whose types are fixed: chooses the examples' sizes along dynamic axes."""
        pairs = list(zip(declared, InputOptions(self.shapes).apply(declared), strict=True))
        for old, new in pairs:
            changed = {axis for axis, size in enumerate(old.sizes) if size != new.sizes[axis]}
            if self.dynamic or changed - old.dynamic or old.dtype != new.dtype:
                raise UserError(f"{fact} {old}; export it again to change that")
        return [replace(new, dynamic=old.dynamic) for old, new in pairs]

    def _shapes_by_input(self, defaults: Sequence[Input]) -> list[tuple[str, ShapeOption]]:
        named = [(option.name, option) for option in self.shapes if option.name]
        unnamed = [option for option in self.shapes if not option.name]
        rest = [each for each in defaults if each.name not in dict(named)]
        if len(unnamed) > len(rest):
            raise UserError(f"{len(self.shapes)} shapes given for {len(defaults)} input(s)")
        if len(unnamed) == 1 and rest[0].shape is not None:
            # Token ids and their masks have one shape, which need not be said three times.
            alike = [each for each in rest if each.shape == rest[0].shape]
            return named + [(each.name, unnamed[0]) for each in alike]
        return named + [(each.name, option) for each, option in zip(rest, unnamed, strict=False)]


def _find(inputs: dict[str, Input], name: str) -> Input:
    if name not in inputs:
        raise UserError(f"the model has no input '{name}'; its inputs are: {', '.join(inputs)}")
    return inputs[name]
