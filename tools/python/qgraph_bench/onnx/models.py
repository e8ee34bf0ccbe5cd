"""Published ONNX files, as they are: do they agree with ONNX Runtime, and how fast are they?"""
