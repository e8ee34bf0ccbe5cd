"""Calls a compiled model in this process, on the calling thread."""

import ctypes
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

import numpy as np

from qgraph_export.errors import UserError
from qgraph_export.model import Array

_CPU, _INT, _FLOAT = 1, 0, 2


class _Tensor(ctypes.Structure):
    """`qrt_dltensor`."""

    _fields_ = (
        ("data", ctypes.c_void_p),
        ("device", ctypes.c_int32 * 2),
        ("ndim", ctypes.c_int32),
        ("code", ctypes.c_uint8),
        ("bits", ctypes.c_uint8),
        ("lanes", ctypes.c_uint16),
        ("shape", ctypes.POINTER(ctypes.c_int64)),
        ("strides", ctypes.c_void_p),
        ("byte_offset", ctypes.c_uint64),
    )


def _describe(array: Array) -> _Tensor:
    assert array.flags.c_contiguous
    code = _FLOAT if array.dtype.kind == "f" else _INT
    shape = (ctypes.c_int64 * array.ndim)(*array.shape)
    return _Tensor(array.ctypes.data, (_CPU, 0), array.ndim, code, 8 * array.itemsize, 1, shape)


class Library:
    """An instance of the model `net`, whose first result is f32."""

    def __init__(self, folder: Path, cleanup: ExitStack) -> None:
        self._net = net = ctypes.CDLL(str(folder.resolve() / "libnet.so"))
        net.net_last_error.restype = ctypes.c_char_p
        model, self._instance = ctypes.c_void_p(), ctypes.c_void_p()
        self._check(net.net_load(bytes(folder / "net.weights"), None, ctypes.byref(model)))
        cleanup.callback(net.net_unload, model)
        self._check(net.net_create_instance(model, 1, ctypes.byref(self._instance)))
        cleanup.callback(net.net_destroy_instance, self._instance)

    def run(self, inputs: Sequence[Array]) -> Array:
        """Returns the first result, which is valid until the next run."""
        tensors = (_Tensor * len(inputs))(*map(_describe, inputs))
        self._check(self._net.net_run(self._instance, tensors, len(inputs), None, 0))
        result = _Tensor()
        self._check(self._net.net_result(self._instance, 0, ctypes.byref(result)))
        data = ctypes.cast(result.data + result.byte_offset, ctypes.POINTER(ctypes.c_float))
        return np.ctypeslib.as_array(data, tuple(result.shape[: result.ndim]))

    def _check(self, status: int) -> None:
        if status:
            raise UserError(f"the compiled model failed: {self._net.net_last_error().decode()}")


@contextmanager
def load(folder: Path) -> Iterator[Library]:
    """Loads what `Compiler.compile` wrote."""
    with ExitStack() as cleanup:
        yield Library(folder, cleanup)
