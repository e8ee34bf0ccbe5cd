"""Writes an ONNX graph as linalg on tensors, one operator at a time."""
