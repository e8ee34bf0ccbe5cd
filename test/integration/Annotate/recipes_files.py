"""Writes the small recipes of recipes.test, good and bad, and samples for state.mlir."""

from pathlib import Path

import numpy as np

from support.tools import write_recipe

np.savez("state.npz", np.float32([1, 2]), np.float32([3, -4]))
text = Path("good.yaml").read_text()
for word in ("version", "scheme", "rules", "true", "conv2d", "tensor", "keep-float"):
    text = text.replace(word, word.upper())
text = text.replace("A8W4", "a8w4").replace("\n", "\r\n\r\n")
Path("windows.yaml").write_bytes(text.encode("utf-8-sig"))
for name, rest in {
    "unsigned": "signed: false",
    "symmetric": "symmetric: true",
    "borders": "inputs: quantized\noutputs: quantized",
    "key": "sheme: W8A8",
    "name": "rules:\n  - name: clasifier\n    scheme: FLOAT",
    "dash": "rules:\n  - name: classifier\n  - keep-float: true",
    "value": "granularity: row",
    "broken": 'scheme: "W8A8',
    "deep": "rules: " + "[" * 100000,
}.items():
    write_recipe(f"{name}.yaml", rest)
Path("newer.yaml").write_text("version: 2\n")
Path("empty.yaml").write_text("")
