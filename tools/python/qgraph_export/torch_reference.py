"""Ways of running a module, and facts about its trace, that the export's check needs."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch.overrides import TorchFunctionMode
from torch.utils import _pytree as pytree
from torch.utils._python_dispatch import TorchDispatchMode

from .model import FLOAT_PRECISION, QUANTIZED_PRECISION, result_names

_HALF_TYPES = (torch.float16, torch.bfloat16)
_MASKING = 1e30
_PRODUCT = re.compile(r"mm$|matmul|linear$|^_?conv|einsum|attention")
# Operators whose error grows with their terms, and not with their result.
_SUM = re.compile(
    _PRODUCT.pattern + "|sum|mean|var|std|norm|softmax|avg_pool|dot|mv$|rnn|lstm|linear|cubic|grid"
)
_EXACT = re.compile(r"abs|neg|clone|where|masked_fill|relu|hardtanh|clamp|maximum|minimum")
_KEEPS_VALUES = re.compile(
    r"view|reshape|flatten|(un)?squeeze|expand|slice|select|t|transpose|permute|clone|contiguous"
    r"|to|_to_copy"
)
_QUANTIZE = re.compile(r"(fake_)?quantize")


@dataclass(frozen=True)
class Arithmetic:
    """How a traced program computes."""

    precision: float = FLOAT_PRECISION
    # Whether QGraph will do its half-precision arithmetic in f32.
    is_widened: bool = False

    @staticmethod
    def of(program: Any) -> "Arithmetic":
        """Reads the types and operators of an exported program."""
        precision, is_widened = FLOAT_PRECISION, False
        for node in program.graph.nodes:
            name = _short_name(node.target)
            dtype = getattr(node.meta.get("val"), "dtype", None)
            if dtype in _HALF_TYPES and node.users:
                precision = max(precision, torch.finfo(dtype).eps / 2)
                is_widened |= bool(_PRODUCT.search(name))
            if _QUANTIZE.match(name):
                precision = max(precision, QUANTIZED_PRECISION)
        return Arithmetic(precision, is_widened)


def find_random_results(program: Any, names: Sequence[str | None]) -> dict[str, str]:
    """Returns the results that a random operator reaches, each with that operator."""
    causes: dict[Any, str] = {}
    for node in program.graph.nodes:
        if _is_random(node):
            causes[node] = str(node.target.overloadpacket)
        elif cause := next(filter(None, map(causes.get, node.all_input_nodes)), None):
            causes[node] = cause
    results = [each for each in program.graph.output_node().args[0] if each is not None]
    return {
        name: causes[node]
        for name, node in zip(result_names(names), results, strict=False)
        if node in causes
    }


def find_index_limits(program: Any) -> dict[int, int]:
    """Returns the inputs that index tables, by position, each with the rows of its shortest."""
    names = list(program.graph_signature.user_inputs)
    limits: dict[int, int] = {}
    for node in program.graph.nodes:
        name = _short_name(node.target)
        if name in ("embedding", "embedding_bag"):
            uses = [(0, node.args[1])]
        elif name in ("index_select", "gather"):
            uses = [node.args[1:3]]
        else:
            uses = list(enumerate(node.args[1])) if name == "index" else []
        for axis, index in uses:
            while index is not None and _KEEPS_VALUES.fullmatch(_short_name(index.target)):
                index = index.args[0]
            table = node.args[0].meta["val"]
            if index is not None and index.name in names and table.ndim:
                position, rows = names.index(index.name), table.shape[axis]
                rows = rows if isinstance(rows, int) else rows.node.hint or 2
                limits[position] = min(rows, limits.get(position, rows))
    return limits


def run_program(program: Any, inputs: Sequence[Any]) -> list[Any]:
    """Runs a program without its checks of sizes. Returns nothing if an operator fails."""
    given = iter(inputs)
    weights = {**program.state_dict, **program.constants}
    arguments = [
        next(given) if spec.target is None else weights[spec.target]
        for spec in program.graph_signature.input_specs
    ]
    try:
        with torch.no_grad():
            # Calling the module itself would print the traceback.
            return list(program.graph_module.forward(*arguments))
    except Exception:
        return []


def _is_random(node: Any) -> bool:
    if torch.Tag.nondeterministic_seeded not in getattr(node.target, "tags", ()):
        return False
    schema = node.target._schema.arguments
    given = {each.name: each.default_value for each in schema}
    given |= dict(zip(given, node.args, strict=False)) | node.kwargs
    # Dropout, attention and recurrent layers have the tag even where they drop nothing.
    switches = ("train", "training", "dropout_p", "dropout")
    return all(given[name] not in (False, 0) for name in switches if name in given)


def _short_name(operator: Any) -> str:
    return str(getattr(getattr(operator, "overloadpacket", None), "__name__", ""))


class InSinglePrecision(TorchFunctionMode):
    """Computes in f32 whatever the model computes in f16 or bf16."""

    def __torch_function__(
        self, function: Callable[..., Any], _types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        def widen(value: Any) -> Any:
            if isinstance(value, torch.dtype) and value in _HALF_TYPES:
                return torch.float32
            is_half = isinstance(value, torch.Tensor) and value.dtype in _HALF_TYPES
            return value.float() if is_half else value

        if function in (torch.Tensor.half, torch.Tensor.bfloat16):
            function = torch.Tensor.float
        args, kwargs = pytree.tree_map(widen, (args, kwargs or {}))
        return function(*args, **kwargs)


class WithRoundingNoise(TorchDispatchMode):
    """Moves each rounded result by about `precision`, as another order of arithmetic would."""

    def __init__(self, precision: float, seed: int) -> None:
        super().__init__()
        self._precision = precision
        self._generator = torch.Generator().manual_seed(seed)

    def __torch_dispatch__(
        self, operator: Any, _types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        name = _short_name(operator)
        if name == "topk" and args[0].ndim:
            return self._shuffled_top(operator, *args, **(kwargs or {}))
        if _QUANTIZE.match(name):
            args = (self._moved(args[0], is_sum=False), *args[1:])
        result = operator(*args, **(kwargs or {}))
        is_sum = bool(_SUM.search(name))
        if is_sum or (torch.Tag.pointwise in operator.tags and not _EXACT.match(name)):
            for leaf in pytree.tree_leaves(result):
                if isinstance(leaf, torch.Tensor) and leaf.is_floating_point():
                    leaf.copy_(self._moved(leaf, is_sum=is_sum))
        return result

    def _shuffled_top(self, top: Any, values: Any, k: int, dim: int = -1, *rest: Any) -> Any:
        """PyTorch leaves open which of equal elements comes first."""
        order = torch.randperm(values.shape[dim], generator=self._generator)
        best, places = top(values.index_select(dim, order), k, dim, *rest)
        return best, order[places]

    def _moved(self, values: Any, *, is_sum: bool) -> Any:
        wide = values.float()
        # A mask's lowest float would overflow, and the NaN from that would explain any error.
        sizes = wide.abs().where(wide.abs() < _MASKING, 0)
        if is_sum and values.numel():
            sizes = sizes + sizes.median()
        noise = torch.randn(values.shape, generator=self._generator) * sizes * self._precision
        if self._precision == FLOAT_PRECISION:
            # A value with few digits, such as a count or a half, is exact in any order.
            noise *= wide.view(torch.int32) & 0xFF != 0
        return (values + noise).to(values.dtype)
