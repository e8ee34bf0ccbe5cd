"""Holds encode_decode.py, in the folder that is its argument, to the samples' generated tokens."""

import importlib
import sys
from pathlib import Path

import numpy as np

sys.path.append(sys.argv[1])
example = importlib.import_module("encode_decode")
for name, samples in (("t5", Path("samples")), ("marian", Path("marian.samples"))):
    model = example.EncoderDecoder(Path(f"{name}.lm"), name)
    for index, path in enumerate(sorted((samples / "encoder").iterdir())):
        expected = np.load(samples / f"decoder/sample-{2 * index:08}.npz")["input_ids"][0].tolist()
        tokens = [0, *model.generate(np.load(path))][: model.decoder.capacity]
        assert len(set(expected)) > 2 and tokens == expected, (name, tokens, expected)

for length in (0, 33):
    ones = np.ones((1, length), np.int64)
    try:
        model.encode({"input_ids": ones, "attention_mask": ones})
    except RuntimeError as error:
        print(error)
