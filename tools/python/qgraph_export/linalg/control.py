"""Loops and branches."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from .code import code
from .scalars import Scalar, Value
from .sizes import RefusedError, Size, bounds, variable
from .tensors import Shape, Tensor, retyped, typed
from .views import conform

# A tensor's sizes, with None for those that vary from one path or iteration to the next.
Pattern = Sequence[Size | None]
V = TypeVar("V", bound=Value)


def repeat(count: Size, state: Sequence[V], step: Callable[..., Sequence[Any]]) -> list[V]:
    """Calls `step(index, *state)` for the next state, whose shapes stay the same."""
    if count in (0, 1):
        return list(step(0, *state) if count else state)
    counter, inner = code().new_name(), [each.renamed(code().new_name()) for each in state]
    with code().region() as block:
        index = variable(counter, "an index", (0, max(bounds(count)[1] - 1, 0)))
        _yield(step(index, *inner), state, [None] * len(state))
    low, high, one = map(code().index, (0, count, 1))
    head = f"scf.for {counter} = {low} to {high} step {one} iter_args({_bind(inner, state)})"
    names = code().emit_many(f"{head} -> ({_types(state)}) {{\n{block}\n}}", len(state))
    return [each.renamed(name) for each, name in zip(state, names, strict=True)]


def repeat_over(shape: Shape, state: Sequence[V], step: Callable[..., Sequence[Any]]) -> list[V]:
    """Calls `step(indices, *state)` for each position of a shape, in order."""

    def nest(indices: list[Size], *current: Any) -> Sequence[Any]:
        if len(indices) == len(shape):
            return step(indices, *current)
        return repeat(shape[len(indices)], current, lambda i, *now: nest([*indices, i], *now))

    return list(nest([], *state))


def repeat_while(
    state: Sequence[Any],
    goes_on: Callable[..., Scalar],
    step: Callable[..., Sequence[Any]],
    patterns: Sequence[Pattern | None] | None = None,
) -> list[Any]:
    """Calls `step(*state)` for the next state, as long as `goes_on(*state)`."""
    patterns = patterns or [None] * len(state)
    first = _loosen(state, state, patterns)
    tested, current = ([each.renamed(code().new_name()) for each in first] for _ in range(2))
    with code().region() as test:
        condition = goes_on(*_read(tested, state, patterns))
        code().emit_many(f"scf.condition({condition.name}) {typed(tested)}", 0)
    with code().region() as body:
        _yield(step(*_read(current, state, patterns)), state, patterns)
    header = ", ".join(f"{each.name}: {each.type}" for each in current)
    text = (
        f"scf.while ({_bind(tested, first)}) : ({_types(first)}) -> ({_types(first)}) "
        f"{{\n{test}\n}} do {{\n^bb0({header}):\n{body}\n}}"
    )
    return _results(text, first, state, patterns)


def branch(
    condition: Size, then: Callable[[], Sequence[V]], otherwise: Callable[[], Sequence[V]]
) -> list[V]:
    """Computes the values of one of two functions."""
    if isinstance(condition, int):
        return list(then() if condition else otherwise())
    outer = code().name_count
    with code().region() as first:
        a = then()
    with code().region() as second:
        b = otherwise()
    patterns = [joint_pattern(x, y, outer) for x, y in zip(a, b, strict=True)]
    for block, values in ((first, a), (second, b)):
        with code().region(block):
            loose = _yield(values, a, patterns)
    head = f"scf.if {code().truth(condition)} -> ({_types(loose)})"
    return _results(f"{head} {{\n{first}\n}} else {{\n{second}\n}}", loose, a, patterns)


def joint_pattern(a: Any, b: Any, outer: int) -> Pattern | None:
    """Keeps the sizes that two values share, if they depend only on the first `outer` names."""
    if not isinstance(a, Value) or not isinstance(b, Value):
        raise RefusedError("passes a sequence or an optional value through control flow")
    if not isinstance(a, Tensor) or not isinstance(b, Tensor):
        return None
    if (a.rank, a.dtype) != (b.rank, b.dtype):
        raise RefusedError("gives a value whose rank or type varies, unless --shape fixes that")
    return [
        x if x == y and code().depends_only_on_first(outer, x) else None
        for x, y in zip(a.shape, b.shape, strict=True)
    ]


def _types(values: Sequence[Value]) -> str:
    return ", ".join(each.type for each in values)


def _bind(arguments: Sequence[Value], values: Sequence[Value]) -> str:
    return ", ".join(f"{a.name} = {b.name}" for a, b in zip(arguments, values, strict=True))


def _loosen(
    values: Sequence[Any], like: Sequence[Any], patterns: Sequence[Pattern | None]
) -> list[Any]:
    """Gives tensors the types of their patterns. The result's varying sizes mean nothing."""
    loose = []
    for value, model, pattern in zip(values, like, patterns, strict=True):
        if isinstance(model, Tensor):
            pattern = model.shape if pattern is None else pattern
            pairs = zip(pattern, value.shape, strict=True)
            value = conform(value, [own if size is None else size for size, own in pairs])
            value = retyped(value, [variable("", "") if size is None else size for size in pattern])
        loose.append(value)
    return loose


def _yield(
    values: Sequence[Any], like: Sequence[Any], patterns: Sequence[Pattern | None]
) -> list[Any]:
    loose = _loosen(values, like, patterns)
    code().emit_many(f"scf.yield {typed(loose)}", 0)
    return loose


def _read(
    loose: Sequence[Any], like: Sequence[Any], patterns: Sequence[Pattern | None]
) -> list[Any]:
    return [
        model.renamed(value.name)
        if pattern is None
        else Tensor.named(value.name, pattern, value.dtype, "a carried value")
        for value, model, pattern in zip(loose, like, patterns, strict=True)
    ]


def _results(
    text: str, loose: Sequence[Any], like: Sequence[Any], patterns: Sequence[Pattern | None]
) -> list[Any]:
    names = code().emit_many(text, len(loose))
    return _read([x.renamed(name) for x, name in zip(loose, names, strict=True)], like, patterns)
