"""Lowers `torch.aten.view` of dynamic shapes.

torch-mlir guesses which dynamic axes correspond, and so takes `[?,?,384]` to `[?,384]` by assuming
that the second axis is 1. Here only static sizes are matched, which cannot be wrong.
"""

import math
from collections.abc import Sequence
from typing import Any

from torch_mlir import ir

from .emit import builtin_type, constant_index, emit, size_of, to_index

# None is a dynamic size.
Shape = Sequence[int | None]
# How many axes of the source become how many of the result.
Group = tuple[int, int]


def lower_dynamic_view(view: Any) -> None:
    """Replaces a view with `tensor` ops, unless both of its shapes are static."""
    source_type, result_type = builtin_type(view.operands[0]), builtin_type(view.result)
    if source_type is None or result_type is None:
        return
    source, result = _shape(source_type), _shape(result_type)
    if None not in source + result:
        return
    with ir.InsertionPoint(view), view.location:
        tensor = emit("torch_c.to_builtin_tensor", source_type, view.operands[0])
        sizes = _result_sizes(view, tensor, result)
        if groups := _group_axes(source, result):
            tensor = _collapse_and_expand(tensor, groups, result_type, sizes)
        else:
            sizes_type = ir.RankedTensorType.get([len(sizes)], ir.IndexType.get())
            shape = emit("tensor.from_elements", sizes_type, *sizes)
            tensor = emit("tensor.reshape", result_type, tensor, shape)
        replacement = emit("torch_c.from_builtin_tensor", view.result.type, tensor)
    view.result.replace_all_uses_with(replacement)
    view.erase()


def _group_axes(source: Shape, result: Shape) -> list[Group] | None:
    """Pairs runs of axes that hold equally many elements; None if only a reshape will do."""
    # MLIR 22 crashes in lowering an `expand_shape` that splits one axis into two dynamic ones.
    if None not in source or result.count(None) != 1:
        return None
    head = _leading_static_groups(source, result)
    tail = _leading_static_groups(source[::-1], result[::-1])[::-1]
    middle = (
        len(source) - sum(count for count, _ in head + tail),
        len(result) - sum(count for _, count in head + tail),
    )
    return [*head, middle, *tail] if 1 in middle else None


def _leading_static_groups(source: Shape, result: Shape) -> list[Group]:
    left = [size for size in source[: source.index(None)] if size is not None]
    right = [size for size in result[: result.index(None)] if size is not None]
    groups = []
    taken = given = 1
    while taken <= len(left) and given <= len(right):
        difference = math.prod(left[:taken]) - math.prod(right[:given])
        if difference == 0:
            groups.append((taken, given))
            left, right = left[taken:], right[given:]
            taken = given = 1
        elif difference < 0:
            taken += 1
        else:
            given += 1
    return groups


def _collapse_and_expand(
    tensor: Any, groups: Sequence[Group], result_type: Any, sizes: Sequence[Any]
) -> Any:
    source, result = _shape(tensor.type), _shape(result_type)
    collapsed, expanded = (_runs(counts) for counts in zip(*groups, strict=True))
    if len(source) > len(groups):
        products = [
            math.prod(tensor.type.shape[axis] for axis in run)
            if all(source[axis] is not None for axis in run)
            else ir.ShapedType.get_dynamic_size()
            for run in collapsed
        ]
        tensor = emit(
            "tensor.collapse_shape",
            ir.RankedTensorType.get(products, result_type.element_type),
            tensor,
            reassociation=ir.Attribute.parse(str(collapsed)),
        )
    if len(result) > len(groups):
        tensor = emit(
            "tensor.expand_shape",
            result_type,
            tensor,
            *(size for size, known in zip(sizes, result, strict=True) if known is None),
            reassociation=ir.Attribute.parse(str(expanded)),
            static_output_shape=ir.DenseI64ArrayAttr.get(result_type.shape),
        )
    return tensor


def _runs(counts: Sequence[int]) -> list[list[int]]:
    return [list(range(sum(counts[:i]), sum(counts[: i + 1]))) for i in range(len(counts))]


def _result_sizes(view: Any, tensor: Any, result: Shape) -> list[Any]:
    """Emits each size of the result as an index, working out the one that may be -1."""
    listed = view.operands[1].owner.operands
    sizes: list[Any] = []
    for known, given in zip(result, listed, strict=True):
        if known is not None:
            sizes.append(constant_index(known))
        elif _is_minus_one(given):
            sizes.append(None)
        else:
            sizes.append(to_index(given))
    if missing := [axis for axis, size in enumerate(sizes) if size is None]:
        total = _product([size_of(tensor, axis) for axis in range(tensor.type.rank)])
        rest = _product([size for size in sizes if size is not None])
        sizes[missing[0]] = emit("arith.divui", total.type, total, rest)
    return sizes


def _is_minus_one(value: Any) -> bool:
    is_constant = isinstance(value, ir.OpResult) and value.owner.name == "torch.constant.int"
    return is_constant and value.owner.attributes["value"].value == -1


def _product(values: Sequence[Any]) -> Any:
    product = constant_index(1)
    for value in values:
        product = emit("arith.muli", product.type, product, value)
    return product


def _shape(tensor_type: Any) -> list[int | None]:
    return [size if size >= 0 else None for size in tensor_type.shape]
