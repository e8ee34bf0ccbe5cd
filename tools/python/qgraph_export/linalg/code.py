"""The text of the function that is being written."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field

from ..model import Array
from .elements import INT64, literal
from .sizes import Atom, RefusedError, Size, Symbol, atoms_in_order, bounds, variables

_NAME = re.compile(r"%v\d+")
_PREDICATES = {"less": "slt", "equal": "eq"}
_INDEX_OPS = {"min": "minsi", "max": "maxsi", "floor_divide": "floordivsi"}


@dataclass
class Block:
    """Statements, each with the name that it defines."""

    statements: list[tuple[str | None, str]] = field(default_factory=list)
    # The names of what has been computed here, by its text or its atom.
    known: dict[str | Atom, str] = field(default_factory=dict)

    def __str__(self) -> str:
        """Leaves out whatever nothing reads."""
        used: set[str] = set()
        lines = []
        for name, text in reversed(self.statements):
            if name is None or name in used or "cf.assert " in text:
                used.update(_NAME.findall(text))
                lines.append(text)
        return "\n".join(reversed(lines))

    def outer_reads(self, arguments: Iterable[str]) -> set[str]:
        """Returns the names that it uses, and that neither it nor its arguments define."""
        own = {*arguments, *(name for name, _ in self.statements)}
        return {name for _, text in self.statements for name in _NAME.findall(text)} - own


class Code:
    """One function. Calls add to its innermost open block."""

    def __init__(self) -> None:
        self.blocks = [Block()]
        # Constants come before all else, so that every block sees them.
        self.constants = Block()
        self.weights: list[Array] = []
        # What every run asserts, in order.
        self.conditions: list[Size] = []
        # The number of the present trip in each of the source's loops around the next ops.
        self.trips: list[Size] = []
        # The layer that the next ops belong to.
        self.layer = ""
        # Larger results are left to the compiler, which reads weights through their views.
        self.largest_fold = 4096
        # How many names have been given out.
        self.name_count = 0
        self._from_constants: set[str] = set()

    def new_name(self) -> str:
        """Returns a name that nothing has yet."""
        self.name_count += 1
        return f"%v{self.name_count}"

    @staticmethod
    def depends_only_on_first(count: int, size: Size) -> bool:
        """Whether a size can be computed from the first `count` names."""
        return all(int(name[2:]) <= count for name in variables(size))

    def location(self) -> str:
        """The location of the next op."""
        return f"loc({quoted(self.layer)})" if self.layer else "loc(unknown)"

    def emit(self, text: str) -> str:
        """Adds an op with one result and no effects, unless an equal one is in sight."""
        return self._find(text) or self._remember(text, self.emit_many(text, 1)[0])

    def emit_many(self, text: str, count: int, reads: Sequence[str] | None = None) -> list[str]:
        """Adds an op, and returns its results. `reads` are the values that they depend on."""
        name = self.new_name() if count else None
        head = "" if name is None else f"{name} = " if count == 1 else f"{name}:{count} = "
        self.blocks[-1].statements.append((name, f"{head}{text} {self.location()}"))
        if name and all(map(self.is_from_constants, reads or _NAME.findall(text))):
            self._from_constants.add(name)
        return [str(name)] if count == 1 else [f"{name}#{i}" for i in range(count)]

    def emit_constant(self, text: str) -> str:
        """Adds an op that has no operands to the start of the function."""
        with self.at_start():
            return self.emit(text)

    @contextmanager
    def at_start(self) -> Iterator[None]:
        """Puts the ops that are added meanwhile among the constants."""
        outer, self.blocks = self.blocks, [self.constants]
        try:
            yield
        finally:
            self.blocks = outer

    def is_from_constants(self, name: str) -> bool:
        """Whether a value depends on no argument."""
        return name.partition("#")[0] in self._from_constants

    @contextmanager
    def region(self, block: Block | None = None) -> Iterator[Block]:
        """Collects the ops that are added meanwhile, in a new block by default."""
        self.blocks.append(block or Block())
        try:
            yield self.blocks[-1]
        finally:
            self.blocks.pop()

    @contextmanager
    def trip(self, number: Size) -> Iterator[None]:
        """Marks the ops that are added meanwhile as one trip of a loop."""
        self.trips.append(number)
        try:
            yield
        finally:
            self.trips.pop()

    @contextmanager
    def folding_up_to(self, count: int) -> Iterator[None]:
        """Meanwhile, results of constants with up to `count` elements are computed now."""
        usual, self.largest_fold = self.largest_fold, count
        try:
            yield
        finally:
            self.largest_fold = usual

    def index(self, size: Size) -> str:
        """Computes a size as an `index`."""
        if isinstance(size, int):
            return self.emit_constant(f"arith.constant {literal(size, INT64)} : index")
        for atom in atoms_in_order(size, lambda atom: self._find(atom) is not None):
            self._remember(atom, self._atom(atom))
        total = ""
        for atoms, factor in size.terms.items():
            names = [str(self._find(atom)) for atom in atoms]
            term = names.pop() if factor == 1 and names else self.index(factor)
            for name in names:
                term = self.emit(f"arith.muli {name}, {term} : index")
            total = self.emit(f"arith.addi {total}, {term} : index") if total else term
        return total

    def mixed(self, sizes: Sequence[Size]) -> str:
        """Lists sizes as the ops of the tensor dialect take them."""
        return f"[{', '.join(str(n) if isinstance(n, int) else self.index(n) for n in sizes)}]"

    def truth(self, condition: Size) -> str:
        """Computes a condition as an `i1`."""
        for wanted, size in (("", condition), ("not", 1 - condition)):
            atom = size.atom if isinstance(size, Symbol) else None
            if atom and atom.kind in _PREDICATES:
                predicate = _PREDICATES[atom.kind]
                opposite = {"slt": "sge", "eq": "ne"}[predicate]
                return self._compare(opposite if wanted else predicate, *atom.operands)
        return self._compare("ne", condition, 0)

    def _compare(self, predicate: str, a: Size, b: Size) -> str:
        return self.emit(f"arith.cmpi {predicate}, {self.index(a)}, {self.index(b)} : index")

    def _select(self, condition: str, a: str, b: str) -> str:
        return self.emit(f"arith.select {condition}, {a}, {b} : index")

    def _atom(self, atom: Atom) -> str:
        operands = atom.operands
        if atom.kind == "value":
            return atom.key
        if atom.kind in _PREDICATES:
            holds = self._compare(_PREDICATES[atom.kind], *operands)
            return self._select(holds, self.index(1), self.index(0))
        if atom.kind == "select":
            return self._select(self.truth(operands[0]), *map(self.index, operands[1:]))
        if atom.kind == "broadcast":
            result = self.index(operands[0])
            for size in operands[1:]:
                result = self._select(self._compare("eq", size, 1), result, self.index(size))
            return result
        op = _INDEX_OPS[atom.kind]
        if op == "floordivsi" and all(bounds(size)[0] >= 0 for size in operands):
            op = "divui"
        return self.emit(f"arith.{op} {', '.join(map(self.index, operands))} : index")

    def _find(self, key: str | Atom) -> str | None:
        return next((block.known[key] for block in self.blocks if key in block.known), None)

    def _remember(self, key: str | Atom, name: str) -> str:
        self.blocks[-1].known[key] = name
        return name


_CURRENT: ContextVar[Code] = ContextVar("code")


def code() -> Code:
    """Returns the function that is being written."""
    return _CURRENT.get()


@contextmanager
def writing() -> Iterator[Code]:
    """Starts a function."""
    token = _CURRENT.set(Code())
    try:
        yield code()
    finally:
        _CURRENT.reset(token)


def quoted(text: str) -> str:
    """Returns MLIR's literal for a string."""
    escaped = re.sub(r'[\x00-\x1f"\\]', lambda match: f"\\{ord(match[0]):02X}", text)
    return f'"{escaped}"'


def require(condition: Size, need: str) -> None:
    """Refuses the model, or else its runs, unless the condition holds. `need` follows "needs"."""
    if condition == 0:
        raise RefusedError(f"needs {need}")
    if condition != 1:
        layer = f"'{code().layer}'" if code().layer else "the model"
        message = quoted(f"{layer} needs {need}")
        code().emit_many(f"cf.assert {code().truth(condition)}, {message}", 0)
        if len(code().blocks) == 1:
            code().conditions.append(condition)
