"""ONNX Runtime's attention operators. ONNX's own are converted by their definitions."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from ...linalg.code import require
from ...linalg.elements import BOOL, INT64
from ...linalg.scalars import Scalar
from ...linalg.sizes import RefusedError, Size, at_least, at_most, clamp, equal, less, maximum
from ...linalg.tensors import Shape, Tensor, generate
from ...linalg.views import (
    along,
    concatenate,
    conform,
    narrow,
    pick,
    reshape,
    stack,
    transpose,
    unsqueeze,
)
from ..registry import MICROSOFT, integer, operator
from .activations import softmax
from .creation import count_up
from .gathers import gather
from .integer_products import matmul_integer_to_float
from .movement import split_sizes
from .products import matmul, swap_last

# What is far below every score, yet gives no NaN in a row that is masked whole.
_NEVER = -3e38
_PLAIN_ATTENTION = {"do_rotary": 0, "past_present_share_buffer": 0}


@dataclass(frozen=True)
class _Settings:
    """The attributes that the operators without groups of heads share."""

    num_heads: int
    scale: float = 0
    mask_filter_value: float = -10000
    unidirectional: int = 0


def _split_heads(x: Tensor, heads: int) -> Tensor:
    """`[batch, tokens, heads * size]` to `[batch, heads, tokens, size]`, unless it is that."""
    if x.rank == 4:
        return x
    return transpose(reshape(x, [*x.shape[:2], heads, x.shape[2] // heads]), [0, 2, 1, 3])


def _join_heads(x: Tensor) -> Tensor:
    return reshape(transpose(x, [0, 2, 1, 3]), [x.shape[0], x.shape[2], x.shape[1] * x.shape[3]])


def _scores(query: Tensor, key: Tensor, scale: float) -> Tensor:
    return matmul(query, swap_last(key)) * (scale or 1 / math.sqrt(int(query.shape[-1])))


def _attend(
    heads: Sequence[Tensor], mask: Tensor | None, bias: Tensor | None, settings: _Settings
) -> Tensor:
    """A mask has each sequence's length, or a flag for each key, or one for each query and key."""
    query, key, value = heads
    scores, keys = _scores(query, key, settings.scale), count_up(key.shape[2])
    if mask is not None:
        require(int(mask.rank <= 3), "a mask of at most 3 axes")
        if mask.rank == 1:
            hidden = keys >= along(conform(mask, query.shape[:1]).to(INT64), 0, 4)
        else:
            hidden = unsqueeze(mask if mask.rank == 3 else unsqueeze(mask, 1), 1) <= 0
        scores += hidden.to(scores.dtype) * settings.mask_filter_value
    if bias is not None:
        scores += bias
    if settings.unidirectional:
        places = unsqueeze(count_up(query.shape[2]), 1) + (key.shape[2] - query.shape[2])
        scores = (keys > places).choose(_NEVER, scores)
    return _join_heads(matmul(softmax(scores, axis=-1), value))


def _attend_to_self(
    packed: Tensor,
    sizes: Shape,
    past: Tensor | None,
    mask: Tensor | None,
    bias: Tensor | None,
    settings: _Settings,
) -> tuple[Tensor, ...]:
    parts = split_sizes(packed, 2, sizes or [packed.shape[2] // 3] * 3)
    query, *cached = (_split_heads(x, settings.num_heads) for x in parts)
    if past is not None:
        cached = [concatenate([pick(past, 0, i), x], 2) for i, x in enumerate(cached)]
    y = _attend([query, *cached], mask, bias, settings)
    return (y, stack(cached, 0)) if cached[0].shape == cached[1].shape else (y,)


@operator(
    f"{MICROSOFT}Attention", widens=True, ignores=["rotary_embedding_dim"], assumes=_PLAIN_ATTENTION
)
def _attention(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    mask: Tensor | None = None,
    past: Tensor | None = None,
    score_bias: Tensor | None = None,
    *,
    qkv_hidden_sizes: Sequence[int] = (),
    settings: _Settings,
) -> tuple[Tensor, ...]:
    packed = matmul(x, weight) if bias is None else matmul(x, weight) + bias
    return _attend_to_self(packed, qkv_hidden_sizes, past, mask, score_bias, settings)


@operator(f"{MICROSOFT}QAttention", assumes=_PLAIN_ATTENTION)
def _quantized_attention(
    x: Tensor,
    weight: Tensor,
    bias: Tensor,
    x_scale: Tensor,
    weight_scale: Tensor,
    mask: Tensor | None = None,
    x_zero: Tensor | None = None,
    weight_zero: Tensor | None = None,
    past: Tensor | None = None,
    *,
    settings: _Settings,
) -> tuple[Tensor, ...]:
    packed = matmul_integer_to_float(x, weight, x_scale, weight_scale, x_zero, weight_zero, bias)
    return _attend_to_self(packed, (), past, mask, None, settings)


@operator(f"{MICROSOFT}MultiHeadAttention", widens=True)
def _multi_head_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    bias: Tensor | None = None,
    mask: Tensor | None = None,
    score_bias: Tensor | None = None,
    past_key: Tensor | None = None,
    past_value: Tensor | None = None,
    *,
    settings: _Settings,
) -> tuple[Tensor, ...]:
    parts = [query, key, value]
    if bias is not None:
        width = query.shape[2]
        biases = split_sizes(bias, 0, [width, width, bias.count - 2 * width])
        # Keys and values that come by head have their bias already.
        parts = [x + own if x.rank == 3 else x for x, own in zip(parts, biases, strict=True)]
    query, *cached = (_split_heads(x, settings.num_heads) for x in parts)
    require(int((past_key is None) == (past_value is None)), "past keys and values, or neither")
    if past_key is not None and past_value is not None:
        cached = [concatenate(pair, 2) for pair in zip((past_key, past_value), cached, strict=True)]
    return _attend([query, *cached], mask, score_bias, settings), *cached


def _rotate(x: Tensor, places: Tensor, cosines: Tensor, sines: Tensor, interleaved: int) -> Tensor:
    """Turns pairs of each head's first elements by the angles of `[batch, tokens]` places."""
    half = cosines.shape[1]
    cos, sin = (unsqueeze(gather(table, places, axis=0), 1) for table in (cosines, sines))
    axis = 4 if interleaved else 3
    pairs = reshape(
        narrow(x, 3, 0, 2 * half), [*x.shape[:3], *((half, 2) if interleaved else (2, half))]
    )
    a, b = pick(pairs, axis, 0), pick(pairs, axis, 1)
    turned = reshape(stack([a * cos - b * sin, a * sin + b * cos], axis), [*x.shape[:3], 2 * half])
    return concatenate([turned, narrow(x, 3, 2 * half, x.shape[3] - 2 * half)], 3)


@operator(f"{MICROSOFT}RotaryEmbedding", widens=True, assumes={"scale": 1, "is_packed_batching": 0})
def _rotary_embedding(
    x: Tensor,
    places: Tensor,
    cosines: Tensor,
    sines: Tensor,
    *,
    interleaved: int = 0,
    num_heads: int = 0,
    rotary_embedding_dim: int = 0,
) -> Tensor:
    if rotary_embedding_dim:
        cosines, sines = (narrow(t, 1, 0, rotary_embedding_dim // 2) for t in (cosines, sines))
    heads = _split_heads(x, num_heads or int(x.shape[-1] // (2 * cosines.shape[1])))
    if places.rank < 2:
        places = unsqueeze(count_up(heads.shape[2]) + reshape(places, []), 0)
    y = _rotate(heads, places, cosines, sines, interleaved)
    return y if x.rank == 4 else _join_heads(y)


def _append(past: Tensor | None, new: Tensor, starts: Tensor, length: Size) -> Tensor:
    """Returns a cache of this length, with each sequence's new rows from its own start on."""
    count = new.shape[2]

    def element(at: Shape, start: Scalar) -> Scalar:
        row = at[2] - start.size()
        own = new.at(*at[:2], clamp(row, 0, count - 1), at[3])
        own = Scalar.of(less(row, count), BOOL).choose(own, 0)
        if kept is None:
            return own
        old = kept.at(*at[:2], clamp(at[2], 0, kept.shape[2] - 1), at[3])
        return Scalar.of(less(row, 0), BOOL).choose(old, own)

    # The new rows stand in for a past that turns out to be empty.
    kept = None if past is None else concatenate([past, narrow(new, 2, 0, 1)], 2)
    return generate([*new.shape[:2], length, new.shape[3]], element, (starts, [0]))


@operator(
    f"{MICROSOFT}GroupQueryAttention",
    widens=True,
    # It belongs to inputs that are refused.
    ignores=["qk_norm_epsilon"],
    assumes={"causal": 1, "qk_output": 0, "sliding_window_cache": 0}
    | {"k_quant_type": "NONE", "v_quant_type": "NONE", "kv_cache_bit_width": 0},
)
def _group_query_attention(
    query: Tensor,
    key: Tensor | None,
    value: Tensor | None,
    past_key: Tensor | None,
    past_value: Tensor | None,
    last_places: Tensor,
    total: Tensor,
    cosines: Tensor | None = None,
    sines: Tensor | None = None,
    *,
    num_heads: int,
    kv_num_heads: int,
    scale: float = 0,
    softcap: float = 0,
    local_window_size: int = -1,
    do_rotary: int = 0,
    rotary_interleaved: int = 0,
    smooth_softmax: int = 0,
) -> tuple[Tensor, ...]:
    require(int(smooth_softmax <= 0), "smooth_softmax to be off")
    if key is None or value is None:
        counts = [num_heads, kv_num_heads, kv_num_heads]
        query, key, value = split_sizes(_split_heads(query, sum(counts)), 1, counts)
    query = _split_heads(query, num_heads)
    key, value = _split_heads(key, kv_num_heads), _split_heads(value, kv_num_heads)
    batch, _, tokens, size = query.shape
    ends, longest = reshape(last_places, [batch]).to(INT64) + 1, integer(total)
    require(at_most(tokens, longest), "a total length that covers the new tokens")
    # A first prompt may be padded on the right, and starts at 0 all the same.
    starts = (ends - tokens).apply("maximum", 0) * (1 - equal(longest, tokens))
    places = unsqueeze(starts, 1) + count_up(tokens)
    if do_rotary:
        if cosines is None or sines is None:
            raise RefusedError("needs cosines and sines for do_rotary")
        query, key = (_rotate(x, places, cosines, sines, rotary_interleaved) for x in (query, key))
    length = maximum(at_least(longest, 0), 0 if past_key is None else past_key.shape[2])
    key, value = _append(past_key, key, starts, length), _append(past_value, value, starts, length)

    group = num_heads // kv_num_heads
    scores = _scores(reshape(query, [batch, kv_num_heads, group * tokens, size]), key, scale)
    scores = reshape(scores, [batch, kv_num_heads, group, tokens, length])
    if softcap:
        scores = (scores / softcap).apply("tanh") * softcap
    keys, places = count_up(length), reshape(places, [batch, 1, 1, tokens, 1])
    hidden = (keys > places) | (keys >= along(ends, 0, 5))
    if local_window_size >= 0:
        hidden |= keys <= places - local_window_size
    weights = softmax(hidden.choose(_NEVER, scores), axis=-1)
    y = matmul(reshape(weights, [batch, kv_num_heads, group * tokens, length]), value)
    return _join_heads(reshape(y, query.shape)), key, value
