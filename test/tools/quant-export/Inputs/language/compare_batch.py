"""Holds compiled batches to Transformers on each sequence alone: EXAMPLE NAME...

EXAMPLE is generate.py. The folder NAME has a checkpoint, and NAME.batch its compiled model.
"""

import ctypes
import runpy
import sys
from pathlib import Path

import numpy as np
import torch
import transformers

PROMPTS = [[5, 17, 3], [80, 41, 9, 9, 62, 7, 30], [11]]

example = runpy.run_path(sys.argv[1])
for name in sys.argv[2:]:
    reference = transformers.AutoModelForCausalLM.from_pretrained(name, attn_implementation="eager")
    model = example["LanguageModel"](Path(f"{name}.batch"))
    sequences = [list(prompt) for prompt in PROMPTS]
    for tokens in model.generate_batch(PROMPTS, 100):
        logits = model.result("logits")
        for row, (sequence, token) in enumerate(zip(sequences, tokens, strict=True)):
            expected = reference(torch.tensor([sequence])).logits[0, -1].detach().numpy()
            last = ((row + 1) * logits.shape[1] - 1) * expected.nbytes
            actual = (ctypes.c_float * expected.size).from_address(logits.data + last)
            np.testing.assert_allclose(actual, expected, atol=2e-3 * np.abs(expected).max())
            assert token == np.argmax(actual)
            sequence.append(token)
    assert len(sequences[1]) == model.capacity + 1
