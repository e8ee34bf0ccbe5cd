"""Holds encode_decode.py, in the folder that is its argument, to the samples' generated tokens."""

import importlib
import sys
from pathlib import Path

import numpy as np

sys.path.append(sys.argv[1])
model = importlib.import_module("encode_decode").EncoderDecoder(Path("t5.lm"), "t5")
for index, path in enumerate(sorted(Path("samples/encoder").iterdir())):
    expected = np.load(f"samples/decoder/sample-{2 * index:08}.npz")["input_ids"][0].tolist()
    tokens = [0, *model.generate(np.load(path))]
    assert len(set(expected)) > 2 and tokens[: model.decoder.capacity] == expected, (
        tokens,
        expected,
    )
