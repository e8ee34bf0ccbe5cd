"""The arithmetic that scalars and tensors share, and scalars themselves."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, Self

from .code import code
from .elements import (
    BOOL,
    FLOAT32,
    FLOAT64,
    INT64,
    DType,
    bit_width,
    extremes,
    is_float,
    is_unsigned,
    literal,
    spell,
    storage,
)
from .primitives import PRIMITIVES
from .sizes import RefusedError, Size, Symbol, variable


class Value(ABC):
    """A scalar or a tensor. A number or a size beside one takes its element type."""

    dtype: DType
    # Keeps NumPy's own scalars from treating this as an array.
    __array_ufunc__ = None

    @property
    @abstractmethod
    def name(self) -> str:
        """Its name in the IR."""

    @property
    @abstractmethod
    def type(self) -> str:
        """Its type in the IR."""

    @abstractmethod
    def renamed(self, name: str) -> Self:
        """Another value of the same type and shape."""

    @abstractmethod
    def to(self, dtype: DType) -> Self:
        """Converts. Floats round towards zero, and integers wrap around."""

    @classmethod
    @abstractmethod
    def compute(cls, primitive: str, operands: Sequence[Any]) -> Self:
        """Applies a primitive."""

    def apply(self, primitive: str, *others: Any) -> Self:
        """Applies a primitive of which this is the first operand."""
        return self.compute(primitive, (self, *others))

    def choose(self, a: Any, b: Any) -> Self:
        """`a` where this is true, else `b`."""
        return self.apply("select", a, b)

    def equals(self, other: Any) -> Self:
        """Compares. NaN equals nothing."""
        return self.apply("equal", other)

    def is_nan(self) -> Self:
        """Whether this differs from itself."""
        return self.apply("differ", self)

    def clamp(self, low: Any, high: Any) -> Self:
        """Limits this from below, and then from above."""
        return self.apply("maximum", low).apply("minimum", high)

    def __bool__(self) -> bool:
        raise RefusedError("needs a constant where the graph computes a value")

    def __add__(self, other: Any) -> Self:
        return self.apply("add", other)

    def __sub__(self, other: Any) -> Self:
        return self.apply("subtract", other)

    def __rsub__(self, other: Any) -> Self:
        return self.compute("subtract", (other, self))

    def __mul__(self, other: Any) -> Self:
        return self.apply("multiply", other)

    def __truediv__(self, other: Any) -> Self:
        return self.apply("divide", other)

    def __rtruediv__(self, other: Any) -> Self:
        return self.compute("divide", (other, self))

    __radd__ = __add__
    __rmul__ = __mul__

    def __neg__(self) -> Self:
        return self.apply("negate") if is_float(self.dtype) else 0 - self

    def __abs__(self) -> Self:
        return self if is_unsigned(self.dtype) else self.apply("abs")

    def __and__(self, other: Any) -> Self:
        return self.apply("and", other)

    def __or__(self, other: Any) -> Self:
        return self.apply("or", other)

    def __xor__(self, other: Any) -> Self:
        return self.apply("xor", other)

    def __invert__(self) -> Self:
        if self.dtype == BOOL:
            return self.equals(False)
        return self ^ (2 ** bit_width(self.dtype) - 1 if is_unsigned(self.dtype) else -1)

    def __lt__(self, other: Any) -> Self:
        return self.apply("less", other)

    def __le__(self, other: Any) -> Self:
        return self.apply("at_most", other)

    def __gt__(self, other: Any) -> Self:
        return self.compute("less", (other, self))

    def __ge__(self, other: Any) -> Self:
        return self.compute("at_most", (other, self))


def operand_types(primitive: str, operands: Sequence[Any]) -> list[DType]:
    """The element type of each operand, which all but a condition share."""
    skipped = int(primitive == "select")
    dtypes = {each.dtype for each in operands[skipped:] if isinstance(each, Value)}
    if len(dtypes) != 1:
        raise RefusedError(f"mixes the types {' and '.join(sorted(map(str, dtypes)))}")
    return [BOOL] * skipped + [dtypes.pop()] * (len(operands) - skipped)


class Scalar(Value):
    """One element."""

    def __init__(self, name: str, dtype: DType) -> None:
        self._name = name
        self.dtype = dtype

    @staticmethod
    def of(value: Any, dtype: DType = INT64) -> "Scalar":
        """Returns a number or a size as a scalar."""
        if isinstance(value, Scalar):
            return value
        if isinstance(value, Symbol):
            if dtype == BOOL:
                return Scalar(code().truth(value), BOOL)
            wide = code().emit(f"arith.index_cast {code().index(value)} : index to i64")
            return Scalar(wide, INT64).to(dtype)
        suffix = "" if dtype == BOOL else f" : {spell(dtype)}"
        name = code().emit_constant(f"arith.constant {literal(value, dtype)}{suffix}")
        return Scalar(name, dtype)

    @property
    def name(self) -> str:
        return self._name

    @property
    def type(self) -> str:
        return spell(self.dtype)

    def renamed(self, name: str) -> Self:
        return type(self)(name, self.dtype)

    def size(self) -> Size:
        """Converts to a size."""
        name = code().emit(f"arith.index_cast {self.to(INT64).name} : i64 to index")
        limits = (0, 1) if self.dtype == BOOL else (-(2**63), 2**63 - 1)
        return variable(name, "a value of the data", limits)

    @classmethod
    def compute(cls, primitive: str, operands: Sequence[Any]) -> Self:
        dtypes = operand_types(primitive, operands)
        dtype, known = dtypes[-1], PRIMITIVES[primitive]
        if dtype == FLOAT64 and primitive in _NEAR_ZERO:
            return cls(_NEAR_ZERO[primitive](operands[0]).name, dtype)
        on_integers = known.unsigned if is_unsigned(dtype) else known.signed
        op = known.floats if is_float(dtype) else on_integers
        if op is None:
            raise RefusedError(f"is not defined for {dtype}")
        names = ", ".join(each.name for each in map(Scalar.of, operands, dtypes))
        name = code().emit(f"{op} {names} : {spell(dtype)}")
        return cls(name, BOOL if known.gives_bool else dtype)

    def to(self, dtype: DType) -> Self:
        source = self.dtype
        if dtype == source:
            return self
        if dtype == BOOL:
            return self.apply("differ", 0)
        if is_float(dtype):
            if not is_float(source):
                return self.cast("uitofp" if is_unsigned(source) else "sitofp", dtype)
            if dtype.itemsize == source.itemsize:
                return self.to(FLOAT32).to(dtype)
            return self.cast("extf" if dtype.itemsize > source.itemsize else "truncf", dtype)
        if is_float(source):
            if storage(dtype) != dtype:
                # ONNX leaves open what lies out of range, and its reference gives 0.
                whole = self.to(INT64)
                return whole.equals(whole.clamp(*extremes(dtype))).choose(whole, 0).to(dtype)
            if bit_width(dtype) < 32 or dtype.name == "uint32":
                return self.to(INT64).to(dtype)
            return self.cast("fptoui" if is_unsigned(dtype) else "fptosi", dtype)
        return self._resize(dtype)

    def cast(self, op: str, dtype: DType) -> Self:
        """Converts with the given op of the arith dialect."""
        name = self.name
        if spell(dtype) != self.type:
            name = code().emit(f"arith.{op} {name} : {self.type} to {spell(dtype)}")
        return type(self)(name, dtype)

    def _resize(self, dtype: DType) -> Self:
        extend = "extui" if is_unsigned(self.dtype) else "extsi"
        result = self.cast("trunci" if dtype.itemsize < self.dtype.itemsize else extend, dtype)
        if storage(dtype) == dtype:
            return result
        spare = 8 - bit_width(dtype)
        return result.apply("shift_left", spare).apply("shift_right", spare)


def _expm1(x: Scalar) -> Scalar:
    power = x.apply("exp")
    corrected = power.equals(1).choose(x, (power - 1) * x / power.apply("log"))
    return (abs(x) < 1).choose(corrected, power - 1)


def _log1p(x: Scalar) -> Scalar:
    total = x + 1
    corrected = total.equals(1).choose(x, total.apply("log") * x / (total - 1))
    return (abs(x) < 1).choose(corrected, total.apply("log"))


# In f64, MLIR computes exp(x) - 1 and log(1 + x). Kahan's quotients cancel the rounding near 1.
_NEAR_ZERO = {"expm1": _expm1, "log1p": _log1p}
