"""Measures QGraph beside ONNX Runtime."""
