"""Makes a module return the value of each of its layers, to find where an export goes wrong."""

import zlib
from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any

import torch
from torch.overrides import TorchFunctionMode
from torch.utils import _pytree as pytree

from .torch_import import layer_name, relative_path

_LARGEST_RANK = 8


class ModuleLayers(torch.nn.Module):
    """Returns what each submodule returns, and each call of a function between those."""

    def __init__(self, module: Any, root: str) -> None:
        super().__init__()
        self.module = module
        self._root = root

    def forward(self, *tensors: Any) -> dict[str, Any]:
        """Runs the module under a recorder."""
        recorder = _Recorder()
        with ExitStack() as stack:
            for name, each in self.module.named_modules():
                if path := relative_path(name, self._root) if name else "":
                    enter, leave = recorder.hooks(path)
                    stack.enter_context(each.register_forward_pre_hook(enter))
                    stack.enter_context(each.register_forward_hook(leave))
            with recorder:
                self.module.call(*tensors)
        return recorder.values


class ProgramLayers(torch.nn.Module):
    """Returns the value of each node of an exported program's graph."""

    def __init__(self, graph_module: Any) -> None:
        super().__init__()
        # In a tuple it is no submodule, whose mode could not be set.
        self._held = (graph_module,)

    def forward(self, *tensors: Any) -> dict[str, Any]:
        """Interprets the graph."""
        interpreter = torch.fx.Interpreter(self._held[0], garbage_collect_values=False)
        interpreter.run(*tensors, enable_io_processing=False)
        return {
            f"'{layer_name(node, '')}' ({node.target})#{node.name}": value.clone()
            for node, value in interpreter.env.items()
            if node.op == "call_function" and _is_comparable(value)
        }


class _Recorder(TorchFunctionMode):
    """Names a value by the calls before it, so that two runs share names only on one path."""

    def __init__(self) -> None:
        super().__init__()
        self.values: dict[str, Any] = {}
        self._paths = [""]
        self._visits: Counter[str] = Counter()
        self._history = 0
        self._is_paused = False

    def hooks(self, path: str) -> tuple[Callable[..., None], Callable[..., None]]:
        def restart(event: str) -> None:
            self._visits[event] += 1
            self._history = zlib.crc32(f"{event} {self._visits[event]}".encode())

        def enter(*_: Any) -> None:
            self._paths.append(path)
            restart(f"into {path}")

        def leave(_module: Any, _arguments: Any, result: Any) -> None:
            self._paths.pop()
            restart(f"out of {path}")
            self._is_paused = True
            self._record(f"'{path}'", result)
            self._is_paused = False

        return enter, leave

    def __torch_function__(
        self, function: Callable[..., Any], _types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        result = function(*args, **(kwargs or {}))
        name = getattr(function, "__name__", "").strip("_")
        # The elements of an empty tensor are arbitrary.
        if not self._is_paused and "empty" not in name and name != "get":
            path = self._paths[-1]
            self._record(f"'{path}' ({name})" if path else f"'{name}'", result)
        return result

    def _record(self, label: str, result: Any) -> None:
        for leaf in filter(_is_comparable, pytree.tree_leaves(result)):
            self._history = zlib.crc32(label.encode(), self._history)
            self.values[f"{label}#{self._history:x}"] = leaf.clone()


def _is_comparable(value: Any) -> bool:
    return (
        isinstance(value, torch.Tensor) and not value.is_complex() and value.ndim <= _LARGEST_RANK
    )
