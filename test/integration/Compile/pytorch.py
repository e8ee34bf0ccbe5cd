"""Calls the compiled small.mlir through ctypes, on PyTorch's tensors."""

import ctypes
from pathlib import Path

import torch

torch.set_num_threads(2)
x, y = torch.rand(100_000, 2), torch.empty(100_000, 3)
expected = x @ torch.tensor([[1.0, 2, 3], [4, 5, 6]]) + 1

# A DLManagedTensor starts with its DLTensor.
pointer = ctypes.pythonapi.PyCapsule_GetPointer
pointer.restype, pointer.argtypes = ctypes.c_void_p, [ctypes.py_object, ctypes.c_char_p]
capsules = [torch.utils.dlpack.to_dlpack(tensor) for tensor in (x, y)]
inputs, outputs = (ctypes.c_void_p(pointer(each, b"dltensor")) for each in capsules)

small = ctypes.CDLL("deploy/libsmall.so")
model, instance = ctypes.c_void_p(), ctypes.c_void_p()
options = (ctypes.c_int32 * 3)(12, 2)
assert small.small_load(b"deploy/small.weights", options, ctypes.byref(model)) == 0
assert small.small_create_instance(model, 2, ctypes.byref(instance)) == 0
assert small.small_run(instance, inputs, 1, outputs, 1) == 0
torch.testing.assert_close(y, expected)

mapped = {line.split()[-1] for line in Path("/proc/self/maps").read_text().splitlines()}
assert len([path for path in mapped if Path(path).name.startswith("libgomp.so")]) == 1
