"""Measures a model that quant-compile has deployed, beside ONNX Runtime."""
