"""The models in plain PyTorch, on the tensors of their checkpoints.

They use no library of models, since importing one takes longer than all the timing.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from torch.nn import functional

from .catalog import Model

# Tensors by name.
Named = Mapping[str, Any]
# Takes the inputs, and returns the first result.
Peer = Callable[[Named], Any]

_BATCH_NORM_EPSILON, _LAYER_NORM_EPSILON, _ROTARY_BASE = 1e-5, 1e-12, 10000.0


def random_weights(shapes: Mapping[str, Sequence[int]], like: Any) -> Named:
    """Returns weights under which the activations stay finite, with the device and type given."""
    weights = {}
    for name, shape in shapes.items():
        if len(shape) > 1:
            weights[name] = like.new_empty(shape).normal_(std=math.prod(shape[1:]) ** -0.5)
        else:
            weights[name] = like.new_full(shape, float(name.endswith(("weight", "running_var"))))
    return weights


def build(model: Model, weights: Named) -> Peer:
    """Returns the model's forward pass, which a CUDA graph can capture."""
    return {"resnet": _resnet, "bert": _bert, "llama": _llama}[model.family](model, weights)


def _resnet(_: Model, weights: Named) -> Peer:
    def fold(convolution: str, norm: str, stride: int = 1) -> Callable[[Any], Any]:
        deviation = (weights[f"{norm}.running_var"] + _BATCH_NORM_EPSILON).sqrt()
        scale = weights[f"{norm}.weight"] / deviation
        bias = weights[f"{norm}.bias"] - weights[f"{norm}.running_mean"] * scale
        kernel = weights[f"{convolution}.weight"] * scale[:, None, None, None]
        kernel = kernel.contiguous(memory_format=torch.channels_last)
        return lambda x: functional.conv2d(x, kernel, bias, stride, kernel.shape[-1] // 2)

    def bottleneck(name: str, stride: int) -> Callable[[Any], Any]:
        first, second, third = (
            fold(f"{name}.conv{index}", f"{name}.bn{index}", stride if index == 2 else 1)
            for index in (1, 2, 3)
        )
        shortcut = torch.nn.Identity()
        if f"{name}.downsample.0.weight" in weights:
            shortcut = fold(f"{name}.downsample.0", f"{name}.downsample.1", stride)
        return lambda x: third(second(first(x).relu_()).relu_()).add_(shortcut(x)).relu_()

    stem = fold("conv1", "bn1", 2)
    blocks = [
        bottleneck(f"layer{stage}.{index}", 2 if stage > 1 and index == 0 else 1)
        for stage, count in enumerate((3, 4, 6, 3), 1)
        for index in range(count)
    ]

    def forward(inputs: Named) -> Any:
        x = functional.max_pool2d(stem(inputs["x"]).relu_(), 3, 2, 1)
        for block in blocks:
            x = block(x)
        return _linear(weights, "fc", x.mean((2, 3)))

    return forward


def _linear(weights: Named, name: str, x: Any) -> Any:
    return functional.linear(x, weights[f"{name}.weight"], weights.get(f"{name}.bias"))


def _heads(x: Any, size: int) -> Any:
    return x.unflatten(-1, (-1, size)).transpose(1, 2)


def _head_size(model: Model) -> int:
    return int(model.config["hidden_size"] // model.config["num_attention_heads"])


def _bert(model: Model, weights: Named) -> Peer:
    def norm(name: str, x: Any) -> Any:
        scale, shift = (weights[f"{name}.LayerNorm.{part}"] for part in ("weight", "bias"))
        return functional.layer_norm(x, scale.shape, scale, shift, _LAYER_NORM_EPSILON)

    def output(name: str, x: Any, residual: Any) -> Any:
        return norm(name, _linear(weights, f"{name}.dense", x).add_(residual))

    def forward(inputs: Named) -> Any:
        words, types, positions = (
            weights[f"embeddings.{part}_embeddings.weight"]
            for part in ("word", "token_type", "position")
        )
        ids = inputs["input_ids"]
        x = functional.embedding(ids, words) + functional.embedding(inputs["token_type_ids"], types)
        x = norm("embeddings", x + positions[: ids.shape[1]])
        mask = (1 - inputs["attention_mask"][:, None, None].to(x.dtype)) * torch.finfo(x.dtype).min
        for index in range(model.config["num_hidden_layers"]):
            name = f"encoder.layer.{index}"
            query, key, value = (
                _heads(_linear(weights, f"{name}.attention.self.{part}", x), _head_size(model))
                for part in ("query", "key", "value")
            )
            mixed = functional.scaled_dot_product_attention(query, key, value, mask)
            x = output(f"{name}.attention.output", mixed.transpose(1, 2).flatten(2), x)
            inner = functional.gelu(_linear(weights, f"{name}.intermediate.dense", x))
            x = output(f"{name}.output", inner, x)
        _linear(weights, "pooler.dense", x[:, 0]).tanh_()
        return x

    return forward


def _llama(model: Model, weights: Named) -> Peer:
    config, size, table = model.config, _head_size(model), weights["model.embed_tokens.weight"]
    capacity = config["max_position_embeddings"]
    caches = table.new_zeros(
        config["num_hidden_layers"], 2, 1, config["num_key_value_heads"], capacity, size
    )
    angles = torch.outer(torch.arange(capacity), _ROTARY_BASE ** -(torch.arange(0, size, 2) / size))
    cosines = torch.cat([angles.cos(), angles.cos()], -1).to(table)
    sines = torch.cat([-angles.sin(), angles.sin()], -1).to(table)

    def norm(name: str, x: Any) -> Any:
        scale = weights[f"{name}.weight"]
        return functional.rms_norm(x, scale.shape, scale, config["rms_norm_eps"])

    def rotate(x: Any, new: slice) -> Any:
        swapped = torch.cat([x[..., size // 2 :], x[..., : size // 2]], -1)
        return torch.addcmul(x * cosines[new], swapped, sines[new])

    def forward(inputs: Named) -> Any:
        """Takes either a whole prompt or one token, and hides no token."""
        tokens, length = inputs["input_ids"].shape[1], inputs["attention_mask"].shape[1]
        new = slice(length - tokens, length)
        x = functional.embedding(inputs["input_ids"], table)
        for index, (keys, values) in enumerate(caches):
            name = f"model.layers.{index}"
            normed = norm(f"{name}.input_layernorm", x)
            query, key, value = (
                _heads(_linear(weights, f"{name}.self_attn.{part}_proj", normed), size)
                for part in "qkv"
            )
            keys[:, :, new], values[:, :, new] = rotate(key, new), value
            mixed = functional.scaled_dot_product_attention(
                rotate(query, new),
                keys[:, :, :length],
                values[:, :, :length],
                is_causal=tokens > 1,
                enable_gqa=True,
            )
            x = x + _linear(weights, f"{name}.self_attn.o_proj", mixed.transpose(1, 2).flatten(2))
            normed = norm(f"{name}.post_attention_layernorm", x)
            gate, up = (_linear(weights, f"{name}.mlp.{p}_proj", normed) for p in ("gate", "up"))
            x = x + _linear(weights, f"{name}.mlp.down_proj", functional.silu(gate) * up)
        return _linear(weights, "lm_head", norm("model.norm", x[:, -1:]))

    return forward
