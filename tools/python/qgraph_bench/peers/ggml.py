"""Runs a `Chain` of quantized matrices in ggml, with those options of quant-run that are needed.

ggml is called through ctypes, so a folder of its libraries is enough.
"""

import argparse
import ctypes
import itertools
import platform
import sys
from ctypes import c_bool, c_char_p, c_int, c_int64, c_size_t, c_void_p
from pathlib import Path
from typing import Any

import numpy as np

from qgraph_export.errors import UserError
from qgraph_export.model import Array

from ..chains import Chain
from ..timing import serve_blocks
from .runner import add_run_options

_F32 = 0
_TYPES = {"Q4_0": 2, "Q8_0": 8}
_WARNING = 3
_CONTEXT_BYTES = 1 << 22
# More than a `ggml_threadpool_params` takes.
_POOL_PARAMETER_BYTES = 4096


class _ContextParameters(ctypes.Structure):
    _fields_ = (("mem_size", c_size_t), ("mem_buffer", c_void_p), ("no_alloc", c_bool))


_P = c_void_p
_Logger = ctypes.CFUNCTYPE(None, c_int, c_char_p, _P)
# Each function's result, then its parameters.
_SIGNATURES: dict[str, tuple[Any, ...]] = {
    "log_set": (None, _Logger, _P),
    "version": (c_char_p,),
    "init": (_P, _ContextParameters),
    "row_size": (c_size_t, c_int, c_int64),
    "quantize_chunk": (c_size_t, c_int, _P, _P, c_int64, c_int64, c_int64, _P),
    "new_tensor_2d": (_P, _P, c_int, c_int64, c_int64),
    "mul_mat": (_P, _P, _P, _P),
    "new_graph": (_P, _P),
    "build_forward_expand": (None, _P, _P),
    "threadpool_params_init": (None, _P, c_int),
    "threadpool_new": (_P, _P),
    "backend_cpu_init": (_P,),
    "backend_cpu_reg": (_P,),
    "backend_cpu_buffer_type": (_P,),
    "backend_cpu_set_n_threads": (None, _P, c_int),
    "backend_cpu_set_threadpool": (None, _P, _P),
    "backend_get_device": (_P, _P),
    "backend_reg_get_proc_address": (_P, _P, c_char_p),
    "backend_supports_op": (c_bool, _P, _P),
    "backend_buft_name": (c_char_p, _P),
    "backend_alloc_ctx_tensors_from_buft": (_P, _P, _P),
    "backend_tensor_set": (None, _P, _P, c_size_t, c_size_t),
    "backend_tensor_get": (None, _P, _P, c_size_t, c_size_t),
    "backend_graph_compute": (c_int, _P, _P),
}


def _log_warnings(level: int, message: bytes, _: int) -> None:
    if level >= _WARNING:
        sys.stderr.buffer.write(message)


class Ggml:
    """The best CPU backend in a folder. The functions are attributes, without `ggml_`."""

    def __init__(self, folder: Path) -> None:
        base, backends = folder / "libggml-base.so", sorted(folder.glob("libggml-cpu*.so"))
        if not base.exists() or not backends:
            raise UserError(f"'{folder}' lacks libggml-base.so or libggml-cpu*.so")
        self._base = ctypes.CDLL(str(base.resolve()), ctypes.RTLD_GLOBAL)
        self.path = max(backends, key=_score)
        self._cpu = ctypes.CDLL(str(self.path.resolve()))
        if platform.machine() == "x86_64" and not self._cpu.ggml_cpu_has_avx2():
            raise UserError(f"'{self.path}' was built without AVX2, so it would be timed unfairly")
        self._logger = _Logger(_log_warnings)
        self.log_set(self._logger, None)
        self._backend = self.backend_cpu_init()

    def __getattr__(self, name: str) -> Any:
        function = getattr(self._cpu, f"ggml_{name}")
        function.restype, *function.argtypes = _SIGNATURES[name]
        return function

    def repacked_buffer_type(self) -> int | None:
        """Returns the buffer type that interleaves rows as llama.cpp does, if the build has it."""
        name = b"ggml_backend_dev_get_extra_bufts"
        if address := self.backend_reg_get_proc_address(self.backend_cpu_reg(), name):
            function = ctypes.CFUNCTYPE(ctypes.POINTER(_P), _P)(address)
            # The list ends with a null pointer.
            for each in itertools.takewhile(bool, function(self.backend_get_device(self._backend))):
                if self.backend_buft_name(each) == b"CPU_REPACK":
                    return int(each)
        return None

    def can_repack(self, kind: str, width: int) -> bool:
        """Whether this CPU has kernels for such interleaved matrices."""
        buffer_type = self.repacked_buffer_type()
        if not buffer_type:
            return False
        (weight,) = _allocate_weights(self, _TYPES[kind], width, 1, buffer_type)
        _, product = _build_graph(self, [weight], np.zeros(width, np.float32))
        return bool(self.backend_supports_op(self._backend, product))

    def set_threads(self, threads: int) -> None:
        """Keeps one pool, where ggml would otherwise start threads for each run."""
        parameters = ctypes.create_string_buffer(_POOL_PARAMETER_BYTES)
        self.threadpool_params_init(parameters, threads)
        self.backend_cpu_set_n_threads(self._backend, threads)
        self.backend_cpu_set_threadpool(self._backend, self.threadpool_new(parameters))

    def compute(self, graph: int) -> None:
        """Runs a graph."""
        if status := self.backend_graph_compute(self._backend, graph):
            raise UserError(f"ggml failed with status {status}")


def _score(backend: Path) -> int:
    """Returns how well a backend suits this CPU. A build for one CPU gives no score."""
    library = ctypes.CDLL(str(backend.resolve()))
    return int(library.ggml_backend_score()) if hasattr(library, "ggml_backend_score") else 1


def _allocate_weights(ggml: Ggml, kind: int, width: int, count: int, buffer_type: int) -> list[int]:
    context = ggml.init(_ContextParameters(_CONTEXT_BYTES, None, True))
    weights = [ggml.new_tensor_2d(context, kind, width, width) for _ in range(count)]
    ggml.backend_alloc_ctx_tensors_from_buft(context, buffer_type)
    return weights


def _load_weights(ggml: Ggml, kind: int, chain: Chain, buffer_type: int) -> list[int]:
    """Quantizes the first weight, and rotates its rows for the others, as `Chain` does."""
    first, width = chain.first_weight, chain.width
    blocks = np.empty((width, ggml.row_size(kind, width)), np.uint8)
    ggml.quantize_chunk(kind, first.ctypes.data, blocks.ctypes.data, 0, width, width, None)
    weights = _allocate_weights(ggml, kind, width, chain.layers, buffer_type)
    for layer, weight in enumerate(weights):
        rotated = np.roll(blocks, layer, axis=0)
        ggml.backend_tensor_set(weight, rotated.ctypes.data, 0, rotated.nbytes)
    return weights


def _build_graph(ggml: Ggml, weights: list[int], row: Array) -> tuple[int, int]:
    """Returns the graph and its result."""
    context = ggml.init(_ContextParameters(_CONTEXT_BYTES, None, True))
    source = result = ggml.new_tensor_2d(context, _F32, row.size, 1)
    for weight in weights:
        result = ggml.mul_mat(context, weight, result)
    graph = ggml.new_graph(context)
    ggml.build_forward_expand(graph, result)
    ggml.backend_alloc_ctx_tensors_from_buft(context, ggml.backend_cpu_buffer_type())
    ggml.backend_tensor_set(source, row.ctypes.data, 0, row.nbytes)
    return graph, result


def main() -> None:
    """Writes the chain's result, or times it."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("kind", choices=list(_TYPES))
    parser.add_argument("width", type=int)
    parser.add_argument("layers", type=int)
    parser.add_argument("--repack", action="store_true")
    add_run_options(parser)
    options = parser.parse_args()
    ggml = Ggml(options.folder)
    ggml.set_threads(options.threads)
    buffer_type = ggml.repacked_buffer_type() if options.repack else ggml.backend_cpu_buffer_type()
    assert buffer_type
    chain = Chain(options.width, options.layers)
    weights = _load_weights(ggml, _TYPES[options.kind], chain, buffer_type)
    (row,) = np.load(options.input).values()
    graph, result = _build_graph(ggml, weights, row)
    if options.benchmark_blocks:
        serve_blocks(lambda: ggml.compute(graph))
        return
    ggml.compute(graph)
    ggml.backend_tensor_get(result, row.ctypes.data, 0, row.nbytes)
    np.savez(options.output, row)


if __name__ == "__main__":
    main()
