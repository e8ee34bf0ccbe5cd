"""Checks of the ONNX front end against tests and files that others have published."""
