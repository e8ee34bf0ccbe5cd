"""Each fault of a ModelSlim checkpoint gets a message that names the tensor and its file."""

import itertools
from pathlib import Path

import numpy as np

from support.modelslim import make_scaled, make_static, write_checkpoint
from support.tools import expect_status
from support.weights import Layer, write_graph

write_graph("fc.mlir", [Layer("fc", (4, 8))])
write_graph("qkv.mlir", [Layer("qkv_proj", (12, 8))])
write_graph("moe.mlir", [Layer("experts.up_proj", (2, 4, 8), weight="experts.up_proj")])
write_graph("table.mlir", [Layer("fc", (4, 8), is_embedding=True)])
folders = map(str, itertools.count())


def expect(message, layers, graph="fc.mlir", status=1, text=None, **description):
    folder = next(folders)
    write_checkpoint(folder, layers, **description)
    if text is not None:
        Path(folder, "quant_model_description.json").write_text(text)
    messages = expect_status(status, "quant-opt", graph, f"--quant-bind-weights=path={folder}")
    first = messages.stderr.splitlines()[0].replace(f"'{folder}/quant_model_", "'")
    assert message in first and "of 'weights.safetensors'" in first, (message, first)
    assert "moe" in graph or first.startswith(f"{graph}:"), first


def alter(layer, **tensors):
    """Replaces tensors of the layer, and removes those that are None."""
    tensors = layer.tensors | tensors
    layer.tensors = {name: np.asarray(t) for name, t in tensors.items() if t is not None}
    return {"fc": layer}


def static(**tensors):
    return alter(make_static(4, 8), **tensors)


def check_descriptions() -> None:
    known = "; expected FLOAT, W8A8, W8A8_DYNAMIC, W8A16, W4A16, W4A8_DYNAMIC"
    for quant_type, problem in [
        ("W8A8_MIX", "which is not registered for linear layers" + known),
        ("W3A16", "which has no known ModelSlim layout" + known),
        ("FLOAT", "but it holds integers"),
    ]:
        claim = f"'description.json' gives 'fc.weight' the quant type '{quant_type}', "
        expect(claim + problem, static(), **{"fc.weight": quant_type})
    expect("'description.json' gives no quant type for 'fc.weight'", static(), **{"fc.weight": 8})
    expect("'description.json': malformed JSON", static(), text="{")


def check_static_layers() -> None:
    expect("expected i8 elements, but got f32", static(weight=np.ones((4, 8), "f")))
    expect("tensor 'fc.deq_scale' of 'weights.safetensors' is missing", static(deq_scale=None))
    expect("element 0 is not the bits of a positive f32", static(deq_scale=[1 << 46] * 4))
    expect("element 0 makes no normal, positive scale", static(deq_scale=[0x7FC00000] * 4))
    expect("expected a normal, positive scale", static(input_scale=np.zeros(1, "f")))
    expect("must be an integer in [-128, 127]", static(input_offset=np.full(1, 0.5, "f")))
    expect("expected shape [4]", static(quant_bias=np.zeros(3, "i4")))
    expect(
        "does not fit in 32 bits",
        static(weight=np.ones((4, 8), "i1"), quant_bias=np.full(4, -(2**31), "i4")),
    )


def check_weight_only_layers() -> None:
    expect("but as W4A16 it holds one of [4, 16]", alter(make_scaled("W4A16", 4, 8)))
    expect(
        "does not fit in 4 bits",
        alter(make_scaled("W4A16", 4, 8), weight=np.full((4, 8), 8, "i1")),
        version="0",
    )
    expect(
        "cannot cut 8 inputs into 3 equal groups",
        alter(make_scaled("W8A16", 4, 8), weight_scale=np.ones((4, 3), "f")),
    )
    expect(
        "must be an integer in [-128, 127]",
        alter(make_scaled("W8A16", 4, 8), weight_offset=np.full(4, 128, "f")),
    )


def check_graphs() -> None:
    parts = {"q_proj": make_static(4, 8), "k_proj": make_static(4, 8)}
    expect(
        "'v_proj.weight' has another input_scale",
        parts | {"v_proj": make_static(4, 8, offset=1)},
        "qkv.mlir",
    )
    expect(
        "other parts of its argument have 'W8A8'",
        parts | {"v_proj": make_scaled("W8A16", 4, 8)},
        "qkv.mlir",
    )
    experts = {f"experts.{e}.up_proj": make_static(4, 8, "folded") for e in range(2)}
    expect("holds a bias, which the moe layer 'experts.up_proj' cannot take", experts, "moe.mlir")
    expect("no linear or moe layer reads it", static(), "table.mlir", status=0)


check_descriptions()
check_static_layers()
check_weight_only_layers()
check_graphs()
