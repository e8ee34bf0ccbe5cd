"""Holds compiled decoders to Transformers: EXAMPLE NAME...

EXAMPLE is generate.py. The folder NAME has a checkpoint, and NAME.lm its compiled model.
"""

import runpy
import sys
from pathlib import Path

import numpy as np
import torch
import transformers

PROMPT = [5, 17, 3, 80, 41]

example = runpy.run_path(sys.argv[1])
for name in sys.argv[2:]:
    reference = transformers.AutoModelForCausalLM.from_pretrained(name, attn_implementation="eager")
    reference.generation_config.eos_token_id = None
    model = example["LanguageModel"](Path(f"{name}.lm"))
    count = model.capacity - len(PROMPT) + 1
    whole = reference.generate(torch.tensor([PROMPT]), max_new_tokens=count, do_sample=False)
    tokens = whole[0].tolist()
    assert PROMPT + list(model.generate(PROMPT, 100)) == tokens, name

    # Another sequence, in pieces. What the caches held before must not be read.
    expected = reference(whole.flip(1)).logits[0].detach().numpy()
    for cache in model.caches:
        cache[...] = np.nan
    model.length = 0
    for size in (1, 5, 1, 1, 3, model.capacity - 11):
        logits = model.feed(tokens[::-1][model.length :][:size])
        wanted = expected[model.length - len(logits) : model.length]
        np.testing.assert_allclose(logits, wanted, atol=1e-4 * np.abs(wanted).max(), err_msg=name)
    try:
        model.feed([1])
    except RuntimeError as error:
        print(f"{name}: {len(logits)} of {size} rows of logits; {error}")

sys.argv = [sys.argv[1], "llama.lm", "llama", " ".join(map(str, PROMPT)), "--tokens=4"]
example["main"]()
