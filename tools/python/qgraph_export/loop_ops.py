"""Operators whose loops we write ourselves, since torch-mlir has none or none that are fast.

Each is a PyTorch operator of ours, which decompositions call, and code that writes its IR.
"""

from collections.abc import Callable
from typing import Any

import ml_dtypes  # noqa: F401  (gives NumPy the type "bfloat16")
import numpy as np
import torch
from torch_mlir import ir

from .emit import builtin_type, emit, replace_operators
from .linalg.code import code, writing
from .linalg.control import repeat_while
from .linalg.module import Signature
from .linalg.reductions import accumulator, fold_window, neutral, scatter
from .linalg.scalars import Scalar
from .linalg.sizes import Size, maximum, minimum
from .linalg.sorting import sorted_positions
from .linalg.tensors import Shape, Tensor, generate
from .linalg.views import replaced
from .shapes import DTYPES

_NAMESPACE = "qgraph_loops"
_WRITERS: dict[str, Callable[..., Tensor]] = {}
_RADIX = 16
# Along a longer axis, the last pass of a running total grows with the length.
_LONGEST_DYNAMIC_AXIS = _RADIX**5
_RUNNING = {
    "add": torch.cumsum,
    "multiply": torch.cumprod,
    "maximum": lambda values, axis: values.cummax(axis).values,
    "minimum": lambda values, axis: values.cummin(axis).values,
}
# What `scatter_reduce` calls the combiners.
_REDUCTIONS = {"sum": "add", "prod": "multiply", "amax": "maximum", "amin": "minimum"}


def _define(schema: str, eager: Callable[..., Any]) -> Callable[[Callable[..., Tensor]], Any]:
    """Makes an operator of a function that writes its IR. `eager` also gives the result's shape."""

    def run(*operands: Any) -> Any:
        return eager(*operands).contiguous()

    def define(write: Callable[..., Tensor]) -> Any:
        _WRITERS[write.__name__] = write
        operator = torch.library.custom_op(
            f"{_NAMESPACE}::{write.__name__}", run, mutates_args=(), schema=f"({schema}) -> Tensor"
        )
        operator.register_fake(run)
        return operator

    return define


@_define("Tensor x, int axis, str combiner", lambda x, axis, how: _RUNNING[how](x, axis))
def running(x: Tensor, axis: int, combiner: str) -> Tensor:
    """Combines each element with all that come before it along an axis.

    Pass p combines up to 16 elements that lie 16^p apart. Each pass is parallel.
    """
    length, stride = x.shape[axis], 1
    longest = length if isinstance(length, int) else _LONGEST_DYNAMIC_AXIS
    while stride < longest:
        count = (length + stride - 1) // stride
        is_last = stride * _RADIX >= longest
        x = _combine_earlier(
            x, axis, combiner, stride, count if is_last else minimum(count, _RADIX)
        )
        stride *= _RADIX
    return x


def _combine_earlier(x: Tensor, axis: int, combiner: str, stride: int, count: Size) -> Tensor:
    def step(at: Shape, offsets: Shape, total: Scalar) -> Scalar:
        place = at[axis] - offsets[0] * stride
        earlier = x.at(*replaced(at, axis, maximum(place, 0)))
        return (Scalar.of(place) < 0).choose(total, total.apply(combiner, earlier))

    return fold_window(accumulator(x.shape, neutral(combiner, x), x), [count], step)


@_define(
    "Tensor x, int count, bool descending",
    lambda x, count, down: x.sort(descending=down, stable=True)[1].narrow(
        -1, 0, count or x.shape[-1]
    ),
)
def ranking(x: Tensor, count: int, descending: bool) -> Tensor:
    """The positions of the first `count` elements of each sorted row, or with 0 of all."""
    return sorted_positions(x, count or x.shape[-1], descending)


@_define(
    "Tensor rows, Tensor x, bool right",
    lambda rows, x, right: torch.searchsorted(rows.contiguous(), x.contiguous(), right=right),
)
def bisect(rows: Tensor, x: Tensor, right: bool) -> Tensor:
    """Counts the elements of a sorted row that are below each of `x`, or with `right` not above."""

    def count(at: Shape, value: Scalar) -> Scalar:
        def halve(low: Scalar, high: Scalar) -> list[Scalar]:
            middle = (low + high) / 2
            found = rows.at(*at[: rows.rank - 1], middle.size())
            stays = found > value if right else found >= value
            return [stays.choose(low, middle + 1), stays.choose(middle, high)]

        ends = [Scalar.of(0), Scalar.of(rows.shape[-1])]
        result: Scalar = repeat_while(ends, lambda low, high: low < high, halve)[0]
        return result

    return generate(x.shape, count, (x, range(x.rank)))


@_define(
    "Tensor x, int axis, Tensor index, Tensor source, str reduction",
    lambda x, axis, index, source, how: (
        x.scatter_reduce(axis, index, source, how) if how else x.scatter(axis, index, source)
    ),
)
def scatter_in_turn(x: Tensor, axis: int, index: Tensor, source: Tensor, reduction: str) -> Tensor:
    """Writes one element after the other, or combines it with what is there."""

    def target(at: Shape) -> Shape:
        return replaced(at, axis, index.at(*at).size())

    # The source may be larger than the index.
    return scatter(x, source, target, reduction and _REDUCTIONS[reduction], index.shape)


@_define("Tensor x, Tensor places", lambda x, places: x[places.unbind(0)])
def look_up(x: Tensor, places: Tensor) -> Tensor:
    """`x[places[0], places[1], ...]`."""
    count, rank = int(places.shape[0]), places.rank - 1

    def element(at: Shape) -> Scalar:
        found = [places.at(axis, *at[:rank]) for axis in range(count)]
        pairs = zip(found, x.shape, strict=False)
        return x.at(*((i < 0).choose(i + size, i).size() for i, size in pairs), *at[rank:])

    return generate([*places.shape[1:], *x.shape[count:]], element)


@_define(
    "Tensor x, Tensor weight, int[] stride, int[] padding, int[] dilation, bool transposed, "
    "int[] output_padding, int groups",
    lambda x, weight, *options: torch.convolution(x, weight, None, *options),
)
def convolution(
    x: Tensor,
    weight: Tensor,
    stride: list[int],
    padding: list[int],
    dilation: list[int],
    transposed: bool,
    output_padding: list[int],
    groups: int,
) -> Tensor:
    """Over any number of axes, in a form that fits the kernels."""
    # Loading ONNX takes time that few models need to spend.
    from .onnx_import.operators.convolutions import convolve, convolve_transposed
    from .onnx_import.windows import Window

    window = Window(strides=stride, pads=padding * 2, dilations=dilation)
    if not transposed:
        return convolve(x, weight, window=window, group=groups)
    return convolve_transposed(
        x, weight, window=window, group=groups, output_padding=output_padding
    )


def lower_loop_operators(function: Any) -> None:
    """Replaces the operators with their IR, in a function that has just been imported."""
    replace_operators(function, _NAMESPACE, _lower)


def _lower(op: Any) -> Any:
    """Writes the operator as a function, and moves that function's body here."""
    signature, tensors, operands = Signature(), [], []
    with writing():
        code().layer = op.location.name_str
        for each in op.operands:
            if (kind := builtin_type(each)) is None:
                operands.append(_constant(each))
                continue
            tensors.append(emit("torch_c.to_builtin_tensor", kind, each))
            pattern = [None if size < 0 else size for size in kind.shape]
            dtype = np.dtype(DTYPES[str(kind.element_type)])
            operands.append(signature.add_argument("x", pattern, dtype))
        write = _WRITERS[op.attributes["name"].value.split(".")[2]]
        written = signature.finish([("y", write(*operands))])
    module = ir.Module.parse(written.operation.get_asm(enable_debug_info=True), op.context)
    block = module.body.operations[0].regions[0].blocks[0]
    for argument, tensor in zip(block.arguments, tensors, strict=True):
        argument.replace_all_uses_with(tensor)
    *body, end = list(block)
    for each in body:
        each.move_before(op)
    result = emit("tensor.cast", builtin_type(op.result), end.operands[0])
    end.erase()
    return emit("torch_c.from_builtin_tensor", op.result.type, result)


def _constant(value: Any) -> Any:
    if value.owner.name == "torch.prim.ListConstruct":
        return [_constant(each) for each in value.owner.operands]
    return value.owner.attributes["value"].value
