"""Exports PyTorch and ONNX models, and samples for them, to the files that QGraph reads."""
