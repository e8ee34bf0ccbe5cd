"""ONNX Runtime: its float models, its quantizers, and the programs that run it."""
