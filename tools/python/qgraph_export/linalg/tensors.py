"""Tensors, and the ops that compute them element by element."""

import functools
from collections.abc import Callable, Sequence
from typing import Any, Self, final

import numpy as np

from ..model import Array
from .code import code, require
from .elements import BOOL, INT8, INT32, INT64, DType, is_float, literal, spell, storage
from .primitives import PRIMITIVES
from .scalars import Scalar, Value, operand_types
from .sizes import (
    Size,
    Symbol,
    are_one_together,
    at_least,
    bounds,
    equal,
    first_not_one,
    maximum,
    product,
    variable,
)

Shape = Sequence[Size]
# What indexes each axis of an operand: a loop's number, None for 0, or an affine expression.
Axes = Sequence[int | str | None]
# Fewer integers are more likely shapes and indices than weights.
_SMALLEST_INTEGER_WEIGHT = 64


@final
class Tensor(Value):
    """A tensor of known rank. `known` holds its elements if they are constants or sizes."""

    def __init__(self, name: str | None, shape: Shape, dtype: DType) -> None:
        self._name = name
        self.shape = tuple(at_least(size, 0) for size in shape)
        self.dtype = dtype
        self.known: Array | None = None
        # Whatever its maker tells its readers.
        self.origin: Any = None

    @classmethod
    def of(cls, elements: Any, dtype: DType | None = None) -> Self:
        """Returns numbers or sizes as a tensor, which enters the IR once an op reads it."""
        array = np.asarray(elements)
        dtype = dtype or (INT64 if array.dtype == object else array.dtype)
        spell(dtype)
        result = cls(None, array.shape, dtype)
        is_symbolic = array.dtype == object and any(isinstance(x, Symbol) for x in array.flat)
        result.known = array if is_symbolic else array.astype(dtype, copy=False)
        return result

    @classmethod
    def named(cls, name: str, pattern: Sequence[Size | None], dtype: DType, label: str) -> Self:
        """Returns a value of the IR, whose sizes are read from it where `pattern` has None."""
        spelled = tensor_type(pattern, dtype)

        def read(axis: int) -> Size:
            size = code().emit(f"tensor.dim {name}, {code().index(axis)} : {spelled}")
            return variable(size, f"{label}.shape[{axis}]")

        return cls(name, [read(i) if n is None else n for i, n in enumerate(pattern)], dtype)

    @property
    def rank(self) -> int:
        """The number of axes."""
        return len(self.shape)

    @property
    def count(self) -> Size:
        """The number of elements."""
        return product(self.shape)

    @property
    def constant(self) -> Array | None:
        """The elements, if all are numbers."""
        return None if self.known is None or self.known.dtype == object else self.known

    @property
    def type(self) -> str:
        return tensor_type(self.shape, self.dtype)

    @property
    def name(self) -> str:
        if self._name is not None:
            return self._name
        assert self.known is not None
        if self.constant is None:
            names = ", ".join(Scalar.of(size, self.dtype).name for size in self.known.flat)
            return code().emit(f"tensor.from_elements {names} : {self.type}")
        if self.dtype == BOOL and self.known.size >= _SMALLEST_INTEGER_WEIGHT:
            # Releases of MLIR store many booleans in different ways.
            with code().at_start():
                self._name = elementwise(lambda x: x.to(BOOL), Tensor.of(self.known, INT8)).name
        else:
            stored = self.known.astype(storage(self.dtype), copy=False)
            self._name = _emit_constant(stored, self.type)
        return self._name

    @property
    def is_weight(self) -> bool:
        """Whether it depends on constants alone."""
        return self.constant is not None or code().is_from_constants(self.name)

    def renamed(self, name: str) -> Self:
        return type(self)(name, self.shape, self.dtype)

    def sizes(self) -> list[Size]:
        """Returns the elements of an integer tensor of fixed shape, in order."""
        if self.known is not None:
            return [x if isinstance(x, Symbol) else int(x) for x in self.known.flat]
        return [self.at(*index).size() for index in np.ndindex(*map(int, self.shape))]

    def at(self, *indices: Size) -> Scalar:
        """Reads one element. An index out of range fails the run."""
        names = ", ".join(map(code().index, indices))
        return Scalar(code().emit(f"tensor.extract {self.name}[{names}] : {self.type}"), self.dtype)

    def updated(self, element: Any, *indices: Size) -> Self:
        """Returns the tensor with one element replaced."""
        new, names = Scalar.of(element, self.dtype).name, ", ".join(map(code().index, indices))
        text = f"tensor.insert {new} into {self.name}[{names}] : {self.type}"
        return self.renamed(code().emit_many(text, 1)[0])

    def to(self, dtype: DType) -> "Tensor":
        if dtype == self.dtype:
            return self
        if self.constant is not None and can_fold(self.shape) and storage(dtype) == dtype:
            source = self.constant.astype(storage(self.dtype))
            wraps = is_float(self.dtype) and not is_float(dtype) and dtype.itemsize < 8
            return Tensor.of(source.astype(INT64) if wraps and dtype != BOOL else source, dtype)
        holds_sizes = self.known is not None and self.constant is None
        if holds_sizes and {dtype, self.dtype} <= {INT32, INT64}:
            return Tensor.of(self.known, dtype)
        return elementwise(lambda x: x.to(dtype), self)

    @classmethod
    def compute(cls, primitive: str, operands: Sequence[Any]) -> "Tensor":
        dtypes = operand_types(primitive, operands)
        operands = [
            x if isinstance(x, Value) else Tensor.of(x, dtype)
            for x, dtype in zip(operands, dtypes, strict=True)
        ]
        folded = _fold(primitive, operands, dtypes[-1])
        if folded is not None:
            return folded
        return elementwise(lambda *elements: Scalar.compute(primitive, elements), *operands)


def tensor_type(shape: Sequence[Size | None], dtype: DType) -> str:
    """Spells a tensor's type."""
    sizes = "".join(f"{size}x" if isinstance(size, int) else "?x" for size in shape)
    return f"tensor<{sizes}{spell(dtype)}>"


def can_fold(shape: Shape) -> bool:
    """Whether a result of this shape is worth computing now."""
    count = product(shape)
    return all(isinstance(n, int) for n in shape) and int(count) <= code().largest_fold


def empty(shape: Shape, dtype: DType) -> Tensor:
    """Returns a tensor whose elements are not defined."""
    sizes = ", ".join(code().index(size) for size in shape if isinstance(size, Symbol))
    return Tensor(code().emit(f"tensor.empty({sizes}) : {tensor_type(shape, dtype)}"), shape, dtype)


def full(shape: Shape, element: Any, dtype: DType) -> Tensor:
    """Returns a tensor with the same number, size or scalar everywhere."""
    if can_fold(shape) and not isinstance(element, Scalar | Symbol):
        return Tensor.of(np.full(shape, element), dtype)
    scalar, init = Scalar.of(element, dtype), empty(shape, dtype)
    operands = f"ins({scalar.name} : {scalar.type}) outs({init.name} : {init.type})"
    return init.renamed(code().emit(f"linalg.fill {operands} -> {init.type}"))


def typed(values: Sequence[Value]) -> str:
    """Lists values, and then their types."""
    names, types = ", ".join(x.name for x in values), ", ".join(x.type for x in values)
    return f"{names} : {types}" if values else ""


def generic(
    loops: int,
    inputs: Sequence[tuple[Tensor, Axes]],
    outputs: Sequence[tuple[Tensor, Axes] | tuple[Shape, Axes]],
    body: Callable[..., Any],
) -> list[Tensor]:
    """Writes a `linalg.generic`. Loops that index no output are reductions.

    An output is a tensor to accumulate into, whose element `body` gets after those of the inputs,
    or the shape of one to overwrite.
    """
    read = [tensor for tensor, _ in [*inputs, *outputs] if isinstance(tensor, Tensor)]
    names = [tensor.name for tensor in read]
    arguments = [Scalar(code().new_name(), tensor.dtype) for tensor in read]
    with code().region() as block:
        results = body(*arguments)
        results = [results] if isinstance(results, Scalar) else list(results)
        code().emit_many(f"linalg.yield {typed(results)}", 0)
    inits = []
    for (output, _), result in zip(outputs, results, strict=True):
        inits.append(output if isinstance(output, Tensor) else empty(output, result.dtype))
        if not isinstance(output, Tensor):
            arguments.append(Scalar(code().new_name(), result.dtype))
            names.append(inits[-1].name)
    maps = ", ".join(_affine_map(loops, axes) for _, axes in [*inputs, *outputs])
    kinds = ", ".join('"parallel"' if i in outputs[0][1] else '"reduction"' for i in range(loops))
    ins = f"ins({typed(read[: len(inputs)])})" if inputs else ""
    header = ", ".join(f"{each.name}: {each.type} {code().location()}" for each in arguments)
    text = (
        f"linalg.generic {{indexing_maps = [{maps}], iterator_types = [{kinds}]}} {ins} "
        f"outs({typed(inits)}) {{\n^bb0({header}):\n{block}\n}} "
        f"-> ({', '.join(init.type for init in inits)})"
    )
    names += block.outer_reads(each.name for each in arguments)
    defined = code().emit_many(text, len(inits), names)
    return [init.renamed(name) for init, name in zip(inits, defined, strict=True)]


def position(loop: int, extent: Size) -> Size:
    """Returns the index of a loop of the `generic` whose body is being written."""
    if extent == 1:
        return 0
    name = code().emit(f"linalg.index {loop} : index")
    return variable(name, "an index", (0, max(bounds(extent)[1] - 1, 0)))


def generate(shape: Shape, element: Callable[..., Scalar], *inputs: tuple[Tensor, Axes]) -> Tensor:
    """Computes each element from its list of indices, and from the elements of `inputs`."""

    def body(*read: Scalar) -> Scalar:
        return element([position(loop, size) for loop, size in enumerate(shape)], *read)

    return generic(len(shape), inputs, [(shape, range(len(shape)))], body)[0]


def elementwise(function: Callable[..., Scalar], *operands: Value) -> Tensor:
    """Applies a function of scalars to operands that broadcast as in NumPy. It folds nothing."""
    shape = broadcast_shape(*(x.shape for x in operands if isinstance(x, Tensor)))
    scalars: dict[Value, Scalar] = {x: x for x in operands if isinstance(x, Scalar)}
    inputs: dict[Value, tuple[Tensor, Axes]] = {}
    for x in dict.fromkeys(x for x in operands if isinstance(x, Tensor)):
        if x.count == 1 and x.known is not None:
            scalars[x] = Scalar.of(x.known.flat[0], x.dtype)
        else:
            inputs[x] = aligned(x, shape)

    def body(_: Any, *read: Scalar) -> Scalar:
        elements = scalars | dict(zip(inputs, read, strict=True))
        return function(*(elements[x] for x in operands))

    return generate(shape, body, *inputs.values())


def broadcast_shape(*shapes: Shape) -> list[Size]:
    """Returns the shape that all these broadcast to."""
    rank = max(map(len, shapes))
    padded = [[*[1] * (rank - len(shape)), *shape] for shape in shapes]
    return [functools.reduce(_broadcast_size, sizes) for sizes in zip(*padded, strict=True)]


def aligned(x: Tensor, shape: Shape) -> tuple[Tensor, Axes]:
    """Returns `x` as an input of a `generic` over `shape`, which it must broadcast to.

    Linalg broadcasts only an axis whose size is fixed. Any other that may be 1 takes a gather.
    """
    first = len(shape) - x.rank
    wanted = [1 if own == 1 else size for own, size in zip(x.shape, shape[first:], strict=True)]
    axes = [None if n == 1 and shape[i] != 1 else i for i, n in enumerate(x.shape, first)]
    if tuple(wanted) == x.shape:
        return x, axes
    pairs = zip(x.shape, wanted, strict=True)
    steps = [1 if are_one_together(own, size) else 1 - equal(own, 1) for own, size in pairs]
    if all(step == 1 for step in steps):
        return retyped(x, wanted), axes
    return generate(wanted, lambda at: x.at(*(i * n for i, n in zip(at, steps, strict=True)))), axes


def retyped(x: Tensor, shape: Shape) -> Tensor:
    """Describes `x` by other sizes, which must be equal to its own."""
    if x.shape == tuple(shape):
        return x
    wanted = tensor_type(shape, x.dtype)
    name = x.name
    if wanted != x.type:
        name = code().emit(f"tensor.cast {name} : {x.type} to {wanted}")
    return Tensor(name, shape, x.dtype)


def _broadcast_size(a: Size, b: Size) -> Size:
    if a == b or 1 in (a, b):
        return b if a == 1 else a
    if are_one_together(a, b):
        require(equal(a, b), f"{a} to equal {b}")
        return maximum(a, b)
    fits = maximum(equal(a, b), maximum(equal(a, 1), equal(b, 1)))
    require(fits, f"{a} and {b} to be equal, or one of them to be 1")
    certain = [size for size in (a, b) if equal(size, 1) == 0]
    certain.sort(key=lambda size: isinstance(size, Symbol))
    return certain[0] if certain else first_not_one(a, b)


def _affine_map(loops: int, axes: Axes) -> str:
    results = ("0" if a is None else f"d{a}" if isinstance(a, int) else a for a in axes)
    return f"affine_map<({', '.join(f'd{i}' for i in range(loops))}) -> ({', '.join(results)})>"


def _fold(primitive: str, operands: Sequence[Any], dtype: DType) -> Tensor | None:
    if not all(isinstance(x, Tensor) and x.known is not None for x in operands):
        return None
    known = PRIMITIVES[primitive]
    if not can_fold(broadcast_shape(*(x.shape for x in operands))):
        return None
    result = BOOL if known.gives_bool else dtype
    if all(x.constant is not None for x in operands):
        return Tensor.of(known.fold(*(x.known.astype(storage(x.dtype)) for x in operands)), result)
    if known.symbolic is None or dtype not in (BOOL, INT32, INT64):
        return None
    arrays = [np.array(x.sizes(), object).reshape(x.shape) for x in operands]
    sizes = np.asarray(np.frompyfunc(known.symbolic, len(arrays), 1)(*arrays), object)
    return None if any(size is None for size in sizes.flat) else Tensor.of(sizes, result)


def _emit_constant(array: Array, spelled: str) -> str:
    if array.size == 0:
        return code().emit_constant(f"tensor.empty() : {spelled}")
    if array.size > 1 and (is_float(array.dtype) or array.size >= _SMALLEST_INTEGER_WEIGHT):
        code().weights.append(array)
        mark = f"{{weight = {len(code().weights) - 1}}}"
        return code().emit_constant(f"arith.constant {mark} dense_resource<none> : {spelled}")
    spellings = np.vectorize(lambda x: literal(x, array.dtype), otypes=[object])(array)
    elements = str(spellings.tolist()).replace("'", "")
    return code().emit_constant(f"arith.constant dense<{elements}> : {spelled}")
