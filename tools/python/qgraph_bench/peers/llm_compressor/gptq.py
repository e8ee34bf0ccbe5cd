"""`CHECKPOINT WINDOWS.npy GROUP_SIZE OUTPUT`: writes the rounded matrices, dequantized."""

import sys

import numpy as np
import torch
import transformers
from datasets import Dataset
from llmcompressor import oneshot
from llmcompressor.modifiers.gptq import GPTQModifier

_BITS = 4


def main(checkpoint: str, windows: str, group_size: str, output: str) -> None:
    """Rounds with zero points, as QGraph does. The rest are llm-compressor's defaults."""
    model = transformers.AutoModelForCausalLM.from_pretrained(checkpoint, dtype=torch.float32)
    ids = np.concatenate(np.load(windows))
    weights = {
        "num_bits": _BITS,
        "type": "int",
        "symmetric": False,
        "strategy": "group",
        "group_size": int(group_size),
    }
    oneshot(
        model=model,
        dataset=Dataset.from_dict({"input_ids": ids, "attention_mask": np.ones_like(ids)}),
        recipe=GPTQModifier(
            config_groups={"all": {"targets": ["Linear"], "weights": weights}}, ignore=["lm_head"]
        ),
        num_calibration_samples=len(ids),
        max_seq_length=ids.shape[1],
    )
    matrices = {
        f"{name}.weight": module.weight.detach().clone()
        for name, module in model.named_modules()
        if hasattr(module, "weight_scale")
    }
    for name, matrix in matrices.items():
        steps = matrix.reshape(-1, int(group_size)).sort().values.diff().count_nonzero(1)
        assert steps.max() < 2**_BITS, f"{name} is not rounded"
    torch.save(matrices, output)


if __name__ == "__main__":
    main(*sys.argv[1:])
