"""The table of operators.

A converter takes a node's inputs by position and its attributes by name. A parameter whose type is
a dataclass takes several, one for each field: consecutive inputs if it is positional, and else
attributes. A node with an input or an attribute that its converter does not name is refused, so
that none is ever dropped in silence.
"""

import functools
import inspect
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, fields, is_dataclass
from typing import Any, TypeVar

import numpy as np
import onnx

from ..linalg.code import require
from ..linalg.elements import FLOAT32, DType, is_half, spell
from ..linalg.sizes import RefusedError, Size, at_most, equal, less, minimum, select
from ..linalg.tensors import Shape, Tensor

Converter = TypeVar("Converter", bound=Callable[..., Any])
Choice = TypeVar("Choice")
# An input that older operator sets have as an attribute.
Integers = Tensor | Sequence[int] | int | None


@dataclass(frozen=True)
class Node:
    """What a converter with a parameter `node` learns of its node."""

    name: str
    opset: int
    # Whether each output has a name.
    outputs: Sequence[bool]


@dataclass(frozen=True)
class Operator:
    """A converter, and how to call it."""

    convert: Callable[..., Any]
    # Has a parameter for each input, also for those that the converter takes as a group.
    signature: inspect.Signature
    # Whether it computes half precision in f32.
    widens: bool
    # The attributes that change no result.
    ignores: Sequence[str]
    # The attributes that it takes only at their defaults, where ONNX has no schema to give these.
    assumes: Mapping[str, Any]

    def parameter(self, attribute: str) -> str | None:
        """The parameter that takes an attribute: `trans_a` for `transA`, or `min_` for `min`."""
        name = re.sub("(?<=[a-z])(?=[A-Z])", "_", attribute).lower()
        grouped = [each.name for group in self._groups.values() for each in fields(group)]
        known = [*self.signature.parameters, *grouped]
        return next((x for x in (name, f"{name}_") if x in known), None)

    def bind(self, inputs: Sequence[Any], attributes: dict[str, Any]) -> dict[str, Any]:
        """Returns the keywords of a call, with the attributes gathered into their groups."""
        keywords = dict(attributes)
        for name, group in self._groups.items():
            own = [each.name for each in fields(group) if each.name in keywords]
            keywords[name] = group(**{key: keywords.pop(key) for key in own})
        try:
            self.signature.bind(*inputs, **keywords)
        except TypeError as error:
            raise RefusedError(f"has {len(inputs)} inputs: {error}") from None
        return keywords

    @functools.cached_property
    def _groups(self) -> dict[str, Any]:
        types = {name: each.annotation for name, each in self.signature.parameters.items()}
        return {
            name: kind for name, kind in types.items() if is_dataclass(kind) and kind is not Node
        }

    def call(self, inputs: Sequence[Any], keywords: dict[str, Any]) -> list[Any]:
        """Returns the node's outputs."""
        halves = [x.dtype for x in inputs if isinstance(x, Tensor) and is_half(x.dtype)]
        narrow = halves[0] if self.widens and halves and inputs[0].dtype != FLOAT32 else None
        if self.widens:
            inputs = [x if x is None else widened(x) for x in inputs]
        results = self.convert(*self._gather(inputs), **keywords)
        results = list(results) if isinstance(results, tuple) else [results]
        return [
            _narrowed(x, narrow) if narrow is not None and x.dtype == FLOAT32 else x
            for x in results
        ]

    def _gather(self, inputs: Sequence[Any]) -> list[Any]:
        """Puts the inputs into the dataclasses that the converter takes."""
        arguments = list(inputs)
        for place, each in enumerate(inspect.signature(self.convert).parameters.values()):
            if members := _grouped_inputs(each):
                group = slice(place, place + len(members))
                arguments[group] = [each.annotation(*arguments[group])]
        return arguments


def _grouped_inputs(parameter: inspect.Parameter) -> list[inspect.Parameter]:
    """Returns the inputs that a parameter stands for, if it is a group of them."""
    if parameter.kind == parameter.KEYWORD_ONLY or not is_dataclass(parameter.annotation):
        return []
    members = inspect.signature(parameter.annotation).parameters.values()  # type: ignore[arg-type]
    return [each.replace(name=f"{parameter.name}_{each.name}") for each in members]


OPERATORS: dict[str, Operator] = {}
MICROSOFT = "com.microsoft."


def operator(
    *names: str,
    widens: bool = False,
    ignores: Sequence[str] = (),
    assumes: Mapping[str, Any] | None = None,
    attributes_of: Callable[..., Any] | None = None,
) -> Callable[[Converter], Converter]:
    """Registers a converter. It returns one output, or a tuple.

    One that hands `**attributes` on names the converter that gets them in `attributes_of`.
    """

    def register(convert: Converter) -> Converter:
        own = inspect.signature(convert).parameters
        parameters = [x for each in own.values() for x in _grouped_inputs(each) or [each]]
        if attributes_of is not None:
            handed_on = inspect.signature(attributes_of).parameters.values()
            parameters[-1:] = [
                x.replace(kind=x.KEYWORD_ONLY) for x in handed_on if x.name not in own
            ]
        known = Operator(convert, inspect.Signature(parameters), widens, ignores, assumes or {})
        OPERATORS.update(dict.fromkeys(names, known))
        return convert

    return register


def element_type(code: int) -> DType:
    """Returns the type that ONNX means by this number."""
    dtype = np.dtype(onnx.helper.tensor_dtype_to_np_dtype(code))
    spell(dtype)
    return dtype


@dataclass(frozen=True)
class _Narrowed:
    """The origin of an operator's result in half precision."""

    wide: Tensor


def _narrowed(x: Tensor, dtype: DType) -> Tensor:
    result = x.to(dtype)
    result.origin = _Narrowed(x)
    return result


def widened(x: Tensor) -> Tensor:
    """Converts half precision to f32. As in ONNX Runtime, what was f32 is not rounded first."""
    if isinstance(x.origin, _Narrowed):
        return x.origin.wide
    return recast(x, FLOAT32) if is_half(x.dtype) else x


def recast(x: Tensor, dtype: DType) -> Tensor:
    """Converts between float types, and keeps what is known of the origin."""
    result = x.to(dtype)
    result.origin = x.origin
    return result


def integers(given: Integers) -> list[Size]:
    """Returns the elements of an input or an attribute."""
    if isinstance(given, Tensor):
        return given.sizes()
    return [] if given is None else [given] if isinstance(given, int) else list(given)


def integer(given: Integers) -> Size:
    """Returns the one element of an input or an attribute."""
    sizes = integers(given)
    require(int(len(sizes) == 1), f"one integer, not {len(sizes)}")
    return sizes[0]


def from_end(index: Size, size: Size) -> Size:
    """Counts a negative index from the end."""
    return select(less(index, 0), index + size, index)


def checked_axis(axis: Size, rank: int) -> Size:
    """Returns an axis counted from the start."""
    require(minimum(at_most(-rank, axis), less(axis, rank)), f"one of {rank} axes, not {axis}")
    return from_end(axis, rank)


def fixed_axis(axis: Size, rank: int) -> int:
    """Returns an axis that must be known now, counted from the start."""
    return int(checked_axis(axis, rank))


def by_axis(axes: Shape, values: Shape, defaults: Shape) -> list[Size]:
    """Returns `defaults` with a value in the place of each of `axes`."""
    require(int(len(axes) == len(values)), f"{len(axes)} values, not {len(values)}")
    result = list(defaults)
    for given, value in zip(axes, values, strict=True):
        axis = checked_axis(given, len(result))
        result = [select(equal(axis, i), value, old) for i, old in enumerate(result)]
    return result


def flag_axes(axes: Shape, rank: int) -> list[Size]:
    """Returns for each axis whether it is among these."""
    return by_axis(axes, [1] * len(axes), [0] * rank)


def one_of(what: str, given: Any, choices: Mapping[Any, Choice]) -> Choice:
    """Looks up the value of an attribute."""
    if given not in choices:
        raise RefusedError(f"has the {what} '{given}'")
    return choices[given]


def constant(x: Tensor, what: str) -> Any:
    """Returns the elements of an input that cannot be computed at run time."""
    if x.constant is None:
        raise RefusedError(f"needs a constant as its {what}")
    return x.constant
