"""Calls a compiled model in this process, on the calling thread."""

import ctypes
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import cached_property
from pathlib import Path

import numpy as np

from qgraph_export.errors import UserError
from qgraph_export.model import Array

CPU, CUDA = 1, 2
_INT, _FLOAT = 0, 2


class Tensor(ctypes.Structure):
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


def describe(address: int, shape: Sequence[int], size: int, is_float: bool, device: int) -> Tensor:
    """Describes contiguous memory whose elements have `size` bytes."""
    extents = (ctypes.c_int64 * len(shape))(*shape)
    code = _FLOAT if is_float else _INT
    return Tensor(address, (device, 0), len(shape), code, 8 * size, 1, extents)


def _describe_array(array: Array) -> Tensor:
    assert array.flags.c_contiguous
    return describe(array.ctypes.data, array.shape, array.itemsize, array.dtype.kind == "f", CPU)


def _shape(tensor: Tensor) -> tuple[int, ...]:
    return tuple(tensor.shape[: tensor.ndim])


def _allocate(kind: Tensor) -> Array:
    return np.zeros(_shape(kind), f"{'f' if kind.code == _FLOAT else 'i'}{kind.bits // 8}")


def _names(name_at: Callable[[int], bytes | None]) -> list[str]:
    names: list[str] = []
    while name := name_at(len(names)):
        names.append(name.decode())
    return names


class Library:
    """An instance of the model `net`, whose first result is f32. One for CUDA takes a stream."""

    def __init__(
        self, library: Path, weights: Path, cleanup: ExitStack, stream: int | None = None
    ) -> None:
        self._net = net = ctypes.CDLL(str(library.resolve()))
        for function in (net.net_last_error, net.net_input_name, net.net_output_name):
            function.restype = ctypes.c_char_p
        net.net_input_type.restype = ctypes.POINTER(Tensor)
        model, self._instance = ctypes.c_void_p(), ctypes.c_void_p()
        self._check(net.net_load(bytes(weights), None, ctypes.byref(model)))
        cleanup.callback(net.net_unload, model)
        instance = ctypes.byref(self._instance)
        if stream is None:
            self._check(net.net_create_instance(model, 1, instance))
        else:
            self._check(net.net_create_stream_instance(model, ctypes.c_void_p(stream), instance))
        cleanup.callback(net.net_destroy_instance, self._instance)
        self._output_count = len(_names(net.net_output_name))
        self._types = {
            name: net.net_input_type(index).contents
            for index, name in enumerate(_names(net.net_input_name))
        }
        # The shape of each input, in order. A dynamic extent is -1.
        self.inputs = {name: _shape(each) for name, each in self._types.items()}
        # Those inputs that are a decoder's keys and values. They follow the others.
        self.caches = {name: x for name, x in self.inputs.items() if name.startswith("past.")}

    @cached_property
    def _own_caches(self) -> list[Array]:
        return [_allocate(self._types[name]) for name in self.caches]

    def run(self, inputs: Sequence[Array]) -> Array:
        """Takes all inputs but the caches. Returns the first result, valid until the next run."""
        self.run_into([_describe_array(each) for each in (*inputs, *self._own_caches)], Tensor())
        result = Tensor()
        self._check(self._net.net_result(self._instance, 0, ctypes.byref(result)))
        data = ctypes.cast(result.data + result.byte_offset, ctypes.POINTER(ctypes.c_float))
        return np.ctypeslib.as_array(data, _shape(result))

    def run_into(self, inputs: Sequence[Tensor], first_output: Tensor) -> None:
        """Writes the first result, if it is given memory. On a GPU, only queues the work."""
        tensors = (Tensor * len(inputs))(*inputs)
        outputs = (Tensor * self._output_count)(first_output)
        self._check(self._net.net_run(self._instance, tensors, len(inputs), outputs, len(outputs)))

    def synchronize(self) -> None:
        """Waits for the GPU, and reports the faults that its kernels met."""
        self._check(self._net.net_synchronize(self._instance))

    def _check(self, status: int) -> None:
        if status:
            raise UserError(f"the compiled model failed: {self._net.net_last_error().decode()}")


@contextmanager
def load(folder: Path) -> Iterator[Library]:
    """Loads what `Compiler.compile` wrote."""
    with ExitStack() as cleanup:
        yield Library(folder / "libnet.so", folder / "net.weights", cleanup)
