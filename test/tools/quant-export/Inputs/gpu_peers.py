"""Holds the peers of `bench gpu-models` to timm and Transformers, and reads a profile."""

import json
import sys
from pathlib import Path

import timm
import torch
import transformers

from qgraph_bench.gpu import launches, peers
from qgraph_bench.gpu.catalog import models
from qgraph_bench.gpu.checkpoints import write_checkpoint

torch.set_grad_enabled(False)
for model in models(tiny=True).values():
    folder = Path(sys.argv[1], model.name)
    folder.mkdir(parents=True)
    write_checkpoint(model, folder)
    if model.family == "resnet":
        module = timm.create_model(f"local-dir:{folder}", pretrained=True).eval()
    else:
        auto = "AutoModelForCausalLM" if model.family == "llama" else "AutoModel"
        module = getattr(transformers, auto).from_pretrained(folder, dtype=torch.float32)
    peer = peers.build(model, module.state_dict())
    prompt = torch.empty(1, 0, dtype=torch.int64)
    for case in model.cases:
        inputs = {name: torch.from_numpy(each) for name, each in model.inputs(case).items()}
        if model.family == "llama":
            new = inputs["input_ids"]
            prompt = torch.cat([prompt[:, : case.length - new.shape[1]], new], 1)
            expected = module(prompt).logits[:, -1:]
        elif model.family == "bert":
            inputs["attention_mask"][0, -3:] = 0
            expected = module(**inputs).last_hidden_state
        else:
            expected = module(**inputs)
        error = (peer(inputs) - expected).norm() / expected.norm()
        assert error < 1e-3, (model.name, case.name, error)

# Two runs, in each of which the second kernel overlaps the first, and the third follows a gap.
events = [
    {"cat": "kernel", "name": name, "ts": run + start, "dur": duration}
    for run in (100, 0)
    for name, start, duration in (("void a", 0, 5), ("b", 3, 4), ("void a", 9, 1))
]
trace = Path(sys.argv[1], "trace.json")
trace.write_text(json.dumps({"traceEvents": [{"cat": "cuda_runtime", "ts": 1}, *events]}))
table = launches.by_name(launches.read_trace(trace)).splitlines()[1:]
assert [line.split() for line in table] == [
    ["8.0", "6.0", "2", "a"],
    ["2.0", "4.0", "1", "b"],
    ["10.0", "10.0", "3", "all"],
], table
