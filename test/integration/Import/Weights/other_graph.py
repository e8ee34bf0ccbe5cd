"""Binds checkpoints whose configs and tensors do or do not ask for another graph."""

import itertools
import json
from pathlib import Path

import numpy as np

from support.modelslim import make_float, make_scaled, write_checkpoint
from support.seeded import normal
from support.tools import expect_status, run_ours
from support.weights import GPTQ, Layer, bind, make_gptq, read_weights, write_folder, write_graph

FC = "mlp.fc"
TOKENS = {"dynamic": True, "strategy": "token"}
write_graph("graph.mlir", [Layer(FC, (8, 32))])
text = Path("graph.mlir").read_text()
NORM = '%n: tensor<32xf32> {qgraph.name = "norm.weight"}'
Path("normed.mlir").write_text(text.replace("@main(", f"@main({NORM}, "))
packed, weight = make_gptq(FC, 8, 32, np.arange(32) // 16)
dense = {f"{FC}.weight": weight}
int8 = {f"{FC}.weight": np.ones((8, 32), "i1"), f"{FC}.weight_scale": np.ones((8, 1), "f")}
ones = np.ones(8, "f")
folders = map(str, itertools.count())


def bind_with_status(status, folder, options="", graph="graph.mlir"):
    flag = f"--quant-bind-weights=path={folder} {options}"
    return expect_status(status, "quant-opt", graph, flag, "-o", "out.mlir").stderr


def store(tensors, config=None, **files):
    folder = next(folders)
    write_folder(folder, tensors, **({"quantization_config": config} if config else {}))
    for name, contents in files.items():
        Path(folder, f"{name}.json").write_text(json.dumps(contents))
    return folder


def passes(folder, options="", **where):
    bind_with_status(0, folder, options, **where)


def refused(message, folder, way_out="", **where):
    """The message names the option that accepts the checkpoint."""
    first = bind_with_status(1, folder, **where).splitlines()[0]
    assert message in first and way_out in first, (message, first)
    if way_out:
        passes(folder, way_out, **where)


def compressed(group=None, **config):
    weights = {
        "num_bits": 8,
        "strategy": "channel",
        "dynamic": False,
        "observer": "minmax",
        "zp_dtype": None,
    }
    groups = {
        "g": {"targets": ["Linear"], "weights": weights, "output_activations": None} | (group or {})
    }
    return {
        "quant_method": "compressed-tensors",
        "format": "int-quantized",
        "config_groups": groups,
    } | config


def transform(*locations):
    uses = [{"targets": ["Linear"], "location": each} for each in locations]
    return {"config_groups": {"R": {"type": "hadamard", "apply": uses}}}


def describe(tensors=None, **description):
    folder, norm = next(folders), make_float(1, 32)
    norm.tensors = {"weight": np.ones(32, "f")} | (tensors or {})
    write_checkpoint(folder, {FC: make_scaled("W8A16", 8, 32), "norm": norm}, **description)
    return folder


def check_config_keys() -> None:
    for harmless in [
        {
            "damp_percent": 0.1,
            "true_sequential": True,
            "model_file_base_name": "model",
            "is_marlin_format": False,
        },
        {
            "method": "gptq",
            "lm_head": True,
            "pack_dtype": "int32",
            "meta": {"quantizer": ["gptqmodel:7"], "x": 1},
        },
        {
            "dataset": "c4",
            "batch_size": 1,
            "backend": "auto",
            "use_exllama": True,
            "exllama_config": {"version": 1},
        },
        {
            "provider": "auto-round",
            "iters": 1000,
            "data_type": "int",
            "act_bits": 16,
            "act_data_type": "float",
        },
        {"dynamic": {"-:.*gate": {}, "+:.*up": {"bits": 8, "mse": 2.0}}},
        {
            "rotation": None,
            "adapter": {},
            "new": False,
            "newer": [],
            "newest": "",
            "damp_percent": float("nan"),
        },
        {"meta": {"limit": [float("-inf"), float("inf")], "note": 'NaN, "Infinity'}},
    ]:
        passes(store(packed, GPTQ | harmless))
    for key, value, message in [
        ("rotation", "random", "'rotation', which rotates"),
        ("spinquant_config", {"r4": True}, "which rotates"),
        ("adapter", {"name": "lora", "rank": 8}, "adds an adapter"),
        ("activation", "w4afp8", "rounds activations"),
        ("act_bits", 8, "rounds activations"),
        ("data_type", "mx_fp", "other than integers"),
        ("static_kv_dtype", "fp8", "rounds the key-value cache"),
        ("shuffle", float("inf"), "unknown key 'shuffle'"),
        ("long_" * 20, 1, "unknown key 'long_"),
    ]:
        refused(message, store(packed, GPTQ | {key: value}), f"ignore-keys={key}")
    refused("'a' and 1 more", store(packed, GPTQ | {"a": 1, "b": "x"}), "ignore-keys=a,b")
    refused(
        "'dynamic.fc.adapter'", store(packed, GPTQ | {"dynamic": {"fc": {"adapter": {"rank": 1}}}})
    )
    refused(
        "quantize_config.json' sets 'rotation'",
        store(packed, GPTQ, quantize_config=GPTQ | {"rotation": "hadamard"}),
    )
    refused("unknown method 'quark'", store(dense, {"quant_method": "quark"}))
    refused(
        "unknown key 'shift'",
        store(dense, {"quant_method": "exl2", "head_bits": 6, "shift": 1}),
        "ignore-keys=shift",
    )
    refused(
        "adapter_config.json' adds an adapter",
        store(dense, adapter_config={"r": 8}),
        "ignore-keys=adapter",
    )


def check_compressed_tensors() -> None:
    passes(
        store(
            int8,
            compressed(
                version="0.21", sparsity_config={}, transform_config={}, kv_cache_scheme=None
            ),
        )
    )
    passes(
        store(
            int8,
            compressed(
                sparsity_config={"format": "dense"}, transform_config=transform("weight_input")
            ),
        )
    )
    for location in ["input", "output", "q_attn", "k_cache"]:
        config = compressed(transform_config=transform("weight_output", location))
        refused("transforms activations", store(int8, config), "ignore-keys=transform_config")
    for message, config in [
        ("key-value cache", compressed(kv_cache_scheme={"num_bits": 8})),
        ("layout", compressed(sparsity_config={"format": "sparse-bitmask"})),
        ("'config_groups.g.output_activations'", compressed({"output_activations": TOKENS})),
        ("is not int8", compressed({"input_activations": TOKENS | {"type": "float"}})),
        ("is not int8", compressed({"input_activations": TOKENS | {"num_bits": 4}})),
        ("is not int8", compressed({"input_activations": TOKENS | {"symmetric": False}})),
        (
            "unknown key 'config_groups.g.weights.twist'",
            compressed({"weights": {"strategy": "channel", "twist": 1}}),
        ),
    ]:
        refused(message, store(int8, config))
    refused("layers with float weights", store(dense, compressed({"input_activations": TOKENS})))


def check_unused_tensors() -> None:
    for base, config, name, message in [
        (packed, GPTQ, "mlp.act.scales", "scales activations"),
        (packed, GPTQ, f"{FC}.R4_input.weight", f"belongs with '{FC}.weight'"),
        (packed, GPTQ, f"{FC}.input_scale", "belongs with"),
        (packed, GPTQ, "attn.k_scale", "attention"),
        (dense, None, f"{FC}.weight_scale", "beside weights that are not packed"),
        (dense, None, f"{FC}.pre_quant_scale", "smooths"),
        (dense, None, f"{FC}.bias", "is a bias beside"),
        (dense, None, f"{'long.' * 20}pre_quant_scale", "smooths"),
        (dense, None, f"base_model.model.{FC}.lora_A.weight", "adapter"),
    ]:
        folder = store(base | {name: ones}, config)
        refused(message, folder, f"ignore-tensors={name}")
        passes(folder, f"ignore-tensors=none,*{name[3:-3]}*{name[-2:]}")
    spare = [
        "lm_head.weight",
        "attn.rotary_emb.inv_freq",
        "logit_scale",
        f"{FC}.num_batches_tracked",
    ]
    harmless = make_gptq("other", 8, 32)[0] | dict.fromkeys(spare, ones) | {f"{FC}.bias": 0 * ones}
    passes(store(packed | harmless, GPTQ))


def check_modelslim() -> None:
    passes(
        describe(model_quant_type="W8A16", group_size=0, optional={}, kv_cache_type=None),
        graph="normed.mlir",
    )
    refused(
        "'metadata.quarot', which rotates",
        describe(metadata={"quarot": {"max_tp_size": 4}}),
        "ignore-keys=quarot",
    )
    refused("key-value cache", describe(kv_quant_type="C8"))
    refused("operands of attention", describe(fa_quant_type="FAQuant"))
    refused("rotates", describe({"heads_rotation": ones}))
    refused("smooths", describe({"module.weight": ones}))
    refused(
        "is a bias beside 'norm.weight'", describe({"bias": np.ones(32, "f")}), graph="normed.mlir"
    )


def check_tied_heads() -> None:
    """A graph with a tied head takes a copy of the embedding, but no other head."""
    table = normal(8, 32)
    embedding = Layer("wte", (8, 32), is_embedding=True)
    write_graph("tied.mlir", [embedding, Layer("lm_head", (8, 32), "wte.weight")])
    write_graph("headless.mlir", [embedding])
    passes(store({"wte.weight": table, "lm_head.weight": table.round(1)}), graph="tied.mlir")
    folder = store({"wte.weight": table, "lm_head.weight": normal(8, 32)})
    refused("is a head of its own", folder, "ignore-tensors=lm_head.weight", graph="tied.mlir")
    passes(folder, graph="headless.mlir")

    # Tensors may have the names of older releases.
    for usual, old in [
        ("a.LayerNorm.weight", "a.LayerNorm.gamma"),
        ("a.parametrizations.weight.original1", "a.weight_v"),
    ]:
        write_graph("old.mlir", [Layer("a", (8, 32), usual)])
        passes(store({old: table}), graph="old.mlir")


def check_samples_beside_weights() -> None:
    """Samples may lie in a Hugging Face folder."""
    folder = store(dense)
    np.savez(f"{folder}/samples.npz", **dense)
    passes(folder)


def check_biases() -> None:
    """A packed layer gains a bias that the graph lacks."""
    bias = normal(8)
    bind("graph.mlir", store(packed | {f"{FC}.bias": bias}, GPTQ), "biased.mlir")
    x = normal(32, 32)
    (y,) = run_ours("biased.mlir", [x])
    np.testing.assert_allclose(y.reshape(32, 8), x @ weight.T + bias, atol=1e-5)
    Path("own.mlir").write_text(text.replace("dense<0.0>", "dense<1.0>"))
    passes(store(packed | {f"{FC}.bias": ones}, GPTQ), graph="own.mlir")
    refused("does not fit the layer", store(packed | {f"{FC}.bias": bias}, GPTQ), graph="own.mlir")


def check_auto_round() -> None:
    """auto-round has no g_idx, and groups of 64 in 96 inputs are as many as groups of 48."""
    layers = [Layer(FC, (8, 96))]
    write_graph("graph.mlir", layers)
    codes = np.random.default_rng(0).integers(0, 16, (96, 8))
    words = (codes.reshape(12, 8, 8) << 4 * np.arange(8)[:, None]).sum(1).astype("i4")
    scales = np.float16([[1] * 8, [0.25] * 8])
    tensors = {
        f"{FC}.qweight": words,
        f"{FC}.qzeros": np.full((2, 1), 0x55555555, "i4"),
        f"{FC}.scales": scales,
    }
    config = {
        "quant_method": "auto-round",
        "bits": 4,
        "group_size": 32,
        "data_type": "int",
        "autoround_version": "0.16",
    }
    for packing, zero, target in [("auto_round:auto_gptq", 6, FC), ("auto_round", 5, ".*fc")]:
        extra = {
            target: {"group_size": 64},
            "lm_head": {"bits": 16, "data_type": "float", "rotation_config": None},
        }
        bind(
            "graph.mlir",
            store(tensors, config | {"packing_format": packing, "extra_config": extra}),
            "round.mlir",
        )
        expected = (codes - zero) * scales[np.arange(96) // 64]
        np.testing.assert_array_equal(read_weights("round.mlir", layers)[0], expected.T)
    refused(
        "unknown packing_format",
        store(tensors, config | {"packing_format": "auto_round:llm_compressor"}),
    )


check_config_keys()
check_compressed_tensors()
check_unused_tensors()
check_modelslim()
check_tied_heads()
check_samples_beside_weights()
check_biases()
check_auto_round()
