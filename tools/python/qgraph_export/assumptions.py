"""Finds what a `torch.export` program assumes of the dynamic sizes of its inputs."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any
from unittest.mock import patch

import sympy
import torch
from torch._subclasses import fake_impls
from torch.utils import _pytree as pytree
from torch.utils._sympy.printers import PythonPrinter

from .bounds import simplify
from .conditions import Condition, size_name

# An input's position, and one of its axes.
Axis = tuple[int, int]

_SAVED_SIZE = re.compile(r"(L(?:\[[^\]]*\]|\.\w+)+?)\.size\(\)\[(\d+)\]")
# Where PyTorch asks about a size only to choose strides, which the IR does not have.
_LAYOUT_QUESTION = re.compile(r"contiguous|_strides|non_overlapping|in __lt__|_clone_meta")
# An index this large stands for the end.
_ENDLESS = 2**31 - 1


class Assumptions:
    """Reads a program, whose symbols then gather those of its decomposition too."""

    def __init__(self, program: Any) -> None:
        self._program = program
        values = {node.name: node.meta.get("val") for node in program.graph.nodes}
        self._tensors = [values[name] for name in program.graph_signature.user_inputs]
        self._axes = {
            (position, axis): size
            for position, tensor in enumerate(self._tensors)
            for axis, size in enumerate(tensor.shape)
            if not isinstance(size, int)
        }
        self._environment = next((size.node.shape_env for size in self._axes.values()), None)

    def has_fixed_size_of_one(self) -> bool:
        """Whether a size within the model was 1 at the traced sizes, and became a constant."""
        return self._environment is not None and any(
            isinstance(guard.expr, sympy.Eq) and guard.expr.rhs == 1 and _is_about_layout(guard)
            for guard in self._environment.guards
        )

    def conditions(self, works_at_one: Callable[[list[Axis]], bool]) -> list[Condition]:
        """Returns what must hold for the program to be the model.

        A trace takes every size to be 2 or more, and asks of many whether they are 1. That counts
        only for axes on which `works_at_one` finds that the model then does something else.
        """
        if self._environment is None:
            return []
        variables, found = self._variables()
        printer = _Printer(variables)
        needs_two, at_one = self._unit_conditions(works_at_one)
        for expression in self._expressions():
            if expression.free_symbols and expression.free_symbols <= set(variables):
                found.append(printer.doprint(expression))
        if not self._is_live():
            # A program from a file has its guards only as code.
            found += [_SAVED_SIZE.sub(self._saved_size, c) for c in self._program._guards_code]
            found += self._ranges(variables)
        found += at_one
        conditions = [c for text in dict.fromkeys(found) for c in self._assertable(Condition(text))]
        return simplify(
            c for c in conditions if not c.text.endswith("!= 1") or needs_two & set(c.axes)
        )

    def _unit_conditions(
        self, works_at_one: Callable[[list[Axis]], bool]
    ) -> tuple[set[Axis], list[str]]:
        """Returns the axes that must not be 1, and the conditions on all that may not be."""
        groups: dict[Any, list[Axis]] = {}
        for axis, size in self._axes.items():
            groups.setdefault(size.node.expr, []).append(axis)
        needs_two: set[Axis] = set()
        found = []
        for axes in groups.values():
            if works_at_one(axes):
                continue
            # PyTorch may broadcast a batch of 1 over the others', and the trace does not.
            others = [each for each in self._axes if each[1] == axes[0][1] and each not in axes]
            found.append(f"{size_name(*axes[0])} >= 2")
            if others and works_at_one(axes + others):
                found[-1] += " or " + " and ".join(f"{size_name(*each)} == 1" for each in others)
            else:
                needs_two.update(axes)
        return needs_two, found

    def _variables(self) -> tuple[dict[Any, str], list[str]]:
        """Returns each symbol in terms of an axis, and how the other axes follow from those."""
        variables: dict[Any, str] = {}
        equations = []
        for axis, size in sorted(self._axes.items(), key=lambda e: not e[1].node.expr.is_Symbol):
            expression, name = size.node.expr, size_name(*axis)
            unknown = expression.free_symbols - set(variables)
            if len(unknown) == 1 and expression.is_polynomial():
                # Such as the `2 * half + 1` of a derived `Dim`.
                (symbol,) = unknown
                offset, factor = expression.subs(symbol, 0), expression.coeff(symbol)
                if expression != symbol:
                    name = f"(({name} - {_Printer(variables).doprint(offset)}) // {factor})"
                variables[symbol] = name
            if expression.free_symbols <= set(variables):
                text = _Printer(variables).doprint(expression)
                equations += [f"{size_name(*axis)} == {text}"] * (text != size_name(*axis))
        return variables, equations

    def _expressions(self) -> Iterator[Any]:
        environment = self._environment
        assert environment is not None
        for guard in environment.guards:
            # A size that equals a number has become that number, whoever asked.
            fixes = isinstance(guard.expr, sympy.Eq) and any(e.is_number for e in guard.expr.args)
            if fixes or not _is_about_layout(guard):
                yield environment.replace(guard.expr)
        for assertions in environment.deferred_runtime_asserts.values():
            yield from (environment.replace(each.expr) for each in assertions)
        for node in self._program.graph.nodes:
            if str(node.target) == "aten._assert_scalar.default" and hasattr(node.args[0], "meta"):
                yield sympy.sympify(node.args[0].meta["val"])

    def _is_live(self) -> bool:
        """Whether it was traced in this process, so that its symbols know all their guards."""
        assert self._environment is not None
        sources = [each for some in self._environment.var_to_sources.values() for each in some]
        return any(each.name.startswith("L[") for each in sources)

    def _saved_size(self, match: re.Match[str]) -> str:
        spec = self._program.call_spec.in_spec
        arguments, keywords = pytree.tree_unflatten(list(range(spec.num_leaves)), spec)
        names = self._program.module_call_graph[0].signature.forward_arg_names or []
        # A function that takes *args has them under one name.
        for scope in (dict(zip(names, arguments, strict=False)) | keywords, None):
            for path, position in pytree.tree_leaves_with_path(scope or arguments):
                key = pytree.keystr(path)
                if match[1] == f"L{key}" or (not scope and match[1].partition("]")[2] == key):
                    return size_name(position, int(match[2]))
        return match[0]

    def _ranges(self, variables: dict[Any, str]) -> Iterator[str]:
        for symbol, name in variables.items():
            bounds = self._program.range_constraints.get(symbol)
            if bounds is not None and bounds.lower > 2:
                yield f"{name} >= {bounds.lower}"
            if bounds is not None and bounds.upper.is_Integer:
                yield f"{name} <= {bounds.upper}"

    def _assertable(self, condition: Condition) -> list[Condition]:
        """What cannot be computed at run time is known to hold only at the traced sizes."""
        traced = [
            [n if isinstance(n, int) else n.node.hint or 2 for n in t.shape] for t in self._tensors
        ]
        try:
            condition.holds(traced)
        except (NotImplementedError, SyntaxError, TypeError):
            axes = condition.axes or list(self._axes)
            return [Condition(f"{size_name(i, axis)} == {traced[i][axis]}") for i, axis in axes]
        return [condition] if condition.axes else []


def _is_about_layout(guard: Any) -> bool:
    place = str(guard.sloc.framework_loc)
    return "/torch/" in place and bool(_LAYOUT_QUESTION.search(place.rpartition(", line ")[2]))


@contextmanager
def general_slices() -> Iterator[None]:
    """Keeps a trace of `x[:100]` on fewer rows from assuming that there are never more."""
    choose = fake_impls._compute_slice_index

    def clamp(size: Any, index: Any) -> Any:
        hint = size.node.hint if isinstance(size, torch.SymInt) else None
        if hint is None or not isinstance(index, int) or not hint < abs(index) < _ENDLESS:
            return choose(size, index)
        return torch.sym_min(index, size) if index > 0 else torch.sym_max(index + size, 0)

    with patch.object(fake_impls, "_compute_slice_index", clamp):
        yield


class _Printer(PythonPrinter):
    def __init__(self, variables: dict[Any, str]) -> None:
        super().__init__()
        self._variables = variables

    def _print_Symbol(self, symbol: Any) -> str:  # noqa: N802
        return self._variables[symbol]
