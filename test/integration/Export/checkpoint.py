"""Exports checkpoints and binds them again. It leaves the sources that the test refuses."""

import json
from pathlib import Path

import numpy as np

from support.seeded import normal
from support.tools import run
from support.weights import (
    GPTQ,
    Layer,
    bind,
    make_gptq,
    make_probes,
    read_weights,
    write_folder,
    write_graph,
)


def export(model, source, path):
    run("quant-opt", model, f"--quant-export-checkpoint=source={source} path={path}")
    return json.loads(Path(path, "config.json").read_text())


def check_same(graph, model, folder, layers):
    bind(graph, folder, "back.mlir")
    for layer, back, ours in zip(
        layers, read_weights("back.mlir", layers), read_weights(model, layers), strict=True
    ):
        np.testing.assert_allclose(back, ours, rtol=1e-6, err_msg=f"{folder}: {layer.name}")


layers = [
    Layer("embed", (20, 48), is_embedding=True),
    *(Layer(f"attn.{part}_proj", (n, 48)) for part, n in [("q", 16), ("k", 8), ("v", 8)]),
    Layer("attn.o_proj", (9, 64)),
    Layer("mlp.experts", (2, 64, 48), "mlp.experts.gate_up_proj"),
    Layer("mlp.experts", (2, 48, 32), "mlp.experts.down_proj"),
    Layer("lm_head", (20, 48), "embed.weight"),
]
shapes = {"embed": (20, 48), "attn.qkv_proj": (32, 48), "attn.o_proj": (9, 64), "unused": (2, 2)}
for expert in range(2):
    for part, shape in [("w1", (32, 48)), ("w3", (32, 48)), ("w2", (48, 32))]:
        shapes[f"block_sparse_moe.experts.{expert}.{part}"] = shape
dense = {f"{name}.weight": normal(*shape) for name, shape in shapes.items()}


def write_source() -> None:
    """The float model, and a source that also holds other files."""
    write_folder("source", dense, dropout=0.0, nested={"a": ['"}, ', 1e-5]})
    for name in ("tokenizer.json", "pytorch_model.bin", "quantize_config.json", ".hidden"):
        Path("source", name).write_text("{}")
    write_graph("graph.mlir", layers)
    write_graph("untied.mlir", [*layers[:-1], Layer("lm_head", (20, 48))])
    bind("graph.mlir", "source", "float.mlir")
    np.savez("probes.npz", *make_probes(layers))


def check_round_trips() -> None:
    """Each scheme's export binds to the weights that the quantized model has."""
    for options, is_tied, formats in [
        ("scheme=W4A16 group-size=32", True, ["pack-quantized"]),
        ("scheme=W8A16", True, ["pack-quantized"]),
        ("scheme=W8A8_DYNAMIC", True, ["int-quantized"]),
        ("recipe=mixed.yaml", False, ["pack-quantized"] * 2),
    ]:
        run("quant-opt", "float.mlir", f"--quantize={options}", "-o", "q.mlir")
        config = export("q.mlir", "source", "trip")
        groups = config["quantization_config"]["config_groups"].values()
        assert [group["format"] for group in groups] == formats, options
        assert config.get("tie_word_embeddings", True) == is_tied, options
        check_same("graph.mlir" if is_tied else "untied.mlir", "q.mlir", "trip", layers)


def write_wrong_sources() -> None:
    """Sources that are not those of the model."""
    for folder, name, change in [
        ("scaled", "attn.qkv_proj", lambda weight: weight * 1.1),
        ("expert", "block_sparse_moe.experts.1.w2", np.negative),
        ("transposed", "attn.o_proj", np.transpose),
        ("nan", "unused", lambda weight: weight * np.nan),
    ]:
        write_folder(folder, {**dense, f"{name}.weight": change(dense[f"{name}.weight"])})
    write_folder("missing", {name: dense[name] for name in dense if "o_proj" not in name})


def check_gptq_source() -> None:
    """A GPTQ source converts, with the layer that the graph lacks."""
    tensors = {"spare.bias": normal(8)}
    for name in ("attn.q_proj", "attn.k_proj", "attn.v_proj", "spare"):
        tensors.update(make_gptq(name, 8, 48)[0])
    write_folder("gptq", tensors, quantization_config=GPTQ)
    layers = [Layer("attn.qkv_proj", (24, 48)), Layer("spare", (8, 48))]
    write_graph("graph.mlir", layers[:1])
    bind("graph.mlir", "gptq", "gptq.mlir")
    export("gptq.mlir", "gptq", "converted")
    assert b"qweight" not in Path("converted/model.safetensors").read_bytes()
    write_graph("graph.mlir", layers)
    bind("graph.mlir", "gptq", "both.mlir")
    check_same("graph.mlir", "both.mlir", "converted", layers)


def write_exl2_source() -> None:
    """A layer that mixes widths."""
    exl2 = {
        "fc.q_weight": np.ones((4, 32), "i4"),
        "fc.q_groups": np.int16([6, 0, 2, 3]),
        "fc.q_scale": np.ones((2, 4), "i4"),
        "fc.q_scale_max": np.ones(2, "f2"),
        "fc.q_invperm": np.arange(32, dtype="i4"),
    }
    write_folder("exl2", exl2)
    write_graph("graph.mlir", [Layer("fc", (32, 32))])
    bind("graph.mlir", "exl2", "exl2.mlir")


write_source()
check_round_trips()
write_wrong_sources()
check_gptq_source()
write_exl2_source()
