"""Exports tiny models under each scheme, and reads them with the format's own code."""

import copy
import json
from pathlib import Path

import numpy as np
import torch
from compressed_tensors.compressors import BaseCompressor
from compressed_tensors.quantization import QuantizationConfig
from compressed_tensors.utils.match import match_name
from safetensors.torch import load_file
from transformers import AutoModelForCausalLM, LlamaConfig, MixtralConfig

from support.tools import run, write_recipe
from support.weights import Layer, bind, make_probes, read_weights, write_graph

SIZES = {
    "vocab_size": 40,
    "hidden_size": 48,
    "intermediate_size": 64,
    "num_hidden_layers": 1,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "initializer_range": 0.2,
}
MIXED = """version: 1
scheme: W4A16
group-size: 16
rules:
  - {name: "*.o_proj", scheme: W8A8_DYNAMIC}
  - {name: "*.down_proj", keep-float: true}
"""


def find_layers(model):
    layers = []
    for name, weight in model.named_parameters(remove_duplicate=False):
        module = name.rpartition(".")[0]
        if weight.ndim > 1 and not module.endswith(".gate"):
            is_tied = module == "lm_head" and model.config.tie_word_embeddings
            stored = "model.embed_tokens.weight" if is_tied else name
            layers.append((name, Layer(module, tuple(weight.shape), stored, "embed" in name)))
    return dict(layers)


def check_package(ours):
    """Its products have the type of the scales."""
    settings = json.loads(Path("out/config.json").read_text())["quantization_config"]
    schemes = QuantizationConfig.model_validate(settings).config_groups.values()
    tensors = load_file("out/model.safetensors")
    modules = [name.rpartition(".")[0] for name in tensors if name.endswith(".weight_scale")]
    assert modules
    for module in modules:
        (scheme,) = (
            scheme
            for scheme in schemes
            if any(target == "Linear" or match_name(module, target) for target in scheme.targets)
        )
        own = {k.rpartition(".")[2]: v for k, v in tensors.items() if k.startswith(f"{module}.")}
        if scheme.input_activations and not scheme.input_activations.dynamic:
            assert (own["input_scale"].item(), own["input_zero_point"].item()) == (0.125, -8)
        compressor = BaseCompressor.get_value_from_registry(scheme.format)
        theirs = compressor.decompress(own, scheme)["weight"]
        precision = max(torch.finfo(theirs.dtype).eps, 1e-6)
        torch.testing.assert_close(theirs.float(), ours[module], rtol=precision, atol=0)


def split_experts(weights):
    """By the names of the modules in the file."""
    modules = {}
    for name, weight in weights.items():
        module, _, last = name.rpartition(".")
        if last == "weight":
            modules[module] = weight
            continue
        module = module.replace("mlp", "block_sparse_moe")
        parts = ["w1", "w3"] if last == "gate_up_proj" else ["w2"]
        for index, expert in enumerate(weight):
            for part, rows in zip(parts, expert.chunk(len(parts)), strict=True):
                modules[f"{module}.{index}.{part}"] = rows
    return modules


def check_transformers(model, weights, tolerance):
    loaded, report = AutoModelForCausalLM.from_pretrained("out", output_loading_info=True)
    assert not any(report.values()), report
    reference = copy.deepcopy(model)
    reference.lm_head.weight = torch.nn.Parameter(reference.lm_head.weight.clone())
    reference.load_state_dict(weights, strict=False)
    tokens = torch.arange(12)[None]
    expected = reference(tokens).logits
    error = (loaded(tokens).logits - expected).norm() / expected.norm()
    assert error < tolerance, error


def check(config, cases):
    model = AutoModelForCausalLM.from_config(config)
    model.save_pretrained("source")
    named = find_layers(model)
    layers = list(named.values())
    write_graph("graph.mlir", layers)
    bind("graph.mlir", "source", "float.mlir")
    # A range that holds real activations, with a scale of 1/8 and a zero point of -8.
    probes = make_probes(layers)
    Path("samples").mkdir(exist_ok=True)
    for index, factor in enumerate([-15, 16.875]):
        np.savez(f"samples/{index}.npz", *(p * factor if p.ndim > 1 else p for p in probes))
    for options, tolerance in cases:
        print(config.model_type, options, flush=True)
        export = "--quant-export-checkpoint=source=source path=out"
        run("quant-opt", "float.mlir", f"--quantize={options}", export, "-o", "q.mlir")
        weights = dict(zip(named, map(torch.tensor, read_weights("q.mlir", layers)), strict=True))
        check_package(split_experts(weights))
        if tolerance:
            check_transformers(model, weights, tolerance)


torch.manual_seed(0)
torch.set_grad_enabled(False)
Path("mixed.yaml").write_text(MIXED)
write_recipe("symmetric.yaml", "symmetric-weights: true\n")
# The reference has float activations, which accounts for the larger tolerances.
check(
    LlamaConfig(**SIZES, tie_word_embeddings=True),
    [
        *((f"scheme=W{bits}A16 group-size=32", 1e-5) for bits in (2, 3, 4, 5, 6)),
        ("scheme=W8A16", 1e-5),
        ("scheme=W4A8_DYNAMIC group-size=16", 0.05),
        ("scheme=W8A8_DYNAMIC", 0.05),
        ("scheme=W8A8 calibration=samples algorithms=none", 0.2),
        ("recipe=mixed.yaml", 0.05),
    ],
)
# Transformers loads only experts that are packed and symmetric.
check(
    MixtralConfig(**SIZES, num_local_experts=3),
    [
        ("scheme=W4A16 group-size=16 recipe=symmetric.yaml", 2e-3),
        ("scheme=W4A16 group-size=16", None),
        ("scheme=W8A8_DYNAMIC", None),
    ],
)
