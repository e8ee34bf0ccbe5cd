"""The operators into which ONNX Runtime's optimizer fuses several of ONNX's own."""

from collections.abc import Sequence
from typing import Any

from ...linalg.elements import INT32
from ...linalg.reductions import reduce
from ...linalg.tensors import Tensor, full
from ...linalg.views import move_axis, reshape
from ..registry import MICROSOFT, one_of, operator
from ..windows import Window
from .activations import NAMED, gelu, sigmoid
from .convolutions import convolve
from .creation import count_up
from .gathers import gather
from .normalizations import layer_norm, rms_norm
from .products import gemm, matmul, swap_last
from .quantization import Grid, dequantize


def _biased(x: Tensor, bias: Tensor | None) -> Tensor:
    return x if bias is None else x + bias


@operator(f"{MICROSOFT}BiasGelu", widens=True)
def _bias_gelu(x: Tensor, bias: Tensor) -> Tensor:
    return gelu(x + bias)


@operator(f"{MICROSOFT}FastGelu", widens=True)
def _fast_gelu(x: Tensor, bias: Tensor | None = None) -> Tensor:
    return gelu(_biased(x, bias), approximate="tanh")


@operator(f"{MICROSOFT}QuickGelu", widens=True)
def _quick_gelu(x: Tensor, *, alpha: float = 1.702) -> Tensor:
    return x * sigmoid(x * alpha)


def _activated(x: Tensor, activation: str, **parameters: float | None) -> Tensor:
    if not activation:
        return x
    given = {name: value for name, value in parameters.items() if value is not None}
    return one_of("activation", activation.lower(), NAMED)(x, **given)


@operator(f"{MICROSOFT}FusedConv", widens=True)
def _fused_convolution(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    residual: Tensor | None = None,
    *,
    window: Window,
    group: int = 1,
    activation: str = "",
    activation_params: Sequence[float] = (),
) -> Tensor:
    y = _biased(convolve(x, weight, bias, window=window, group=group), residual)
    parameters = zip(("alpha", "beta"), activation_params, strict=False)
    return _activated(y, activation, **dict(parameters))


@operator(f"{MICROSOFT}FusedGemm", widens=True, attributes_of=gemm)
def _fused_gemm(
    a: Tensor,
    b: Tensor,
    c: Tensor | None = None,
    *,
    activation: str = "",
    activation_alpha: float | None = None,
    activation_beta: float | None = None,
    activation_gamma: float | None = None,
    **attributes: Any,
) -> Tensor:
    y = gemm(a, b, c, **attributes)
    return _activated(
        y, activation, alpha=activation_alpha, beta=activation_beta, gamma=activation_gamma
    )


@operator(f"{MICROSOFT}FusedMatMul", widens=True)
def _fused_matmul(
    a: Tensor,
    b: Tensor,
    *,
    alpha: float = 1,
    trans_a: int = 0,
    trans_b: int = 0,
    trans_batch_a: int = 0,
    trans_batch_b: int = 0,
) -> Tensor:
    def arranged(x: Tensor, swaps: int, swaps_batch: int) -> Tensor:
        x = move_axis(x, 0, -2) if swaps_batch else x
        return swap_last(x) if swaps else x

    y = matmul(arranged(a, trans_a, trans_batch_a), arranged(b, trans_b, trans_batch_b))
    return y if alpha == 1 else y * alpha


@operator(f"{MICROSOFT}SkipLayerNormalization", widens=True)
def _skip_layer_norm(
    x: Tensor,
    skip: Tensor,
    scale: Tensor,
    shift: Tensor | None = None,
    bias: Tensor | None = None,
    *,
    epsilon: float = 1e-12,
) -> tuple[Any, ...]:
    total = _biased(x, bias) + skip
    return *layer_norm(total, scale, shift, epsilon=epsilon), total


@operator(f"{MICROSOFT}SkipSimplifiedLayerNormalization", widens=True)
def _skip_rms_norm(
    x: Tensor, skip: Tensor, scale: Tensor, bias: Tensor | None = None, *, epsilon: float = 1e-12
) -> tuple[Any, ...]:
    total = _biased(x, bias) + skip
    y, factor = rms_norm(total, scale, epsilon=epsilon)
    return y, full(factor.shape, 0, factor.dtype), factor, total


@operator(f"{MICROSOFT}EmbedLayerNormalization", ignores=["mask_index_type"])
def _embed(
    ids: Tensor,
    segments: Tensor | None,
    word_table: Tensor,
    place_table: Tensor,
    segment_table: Tensor | None,
    scale: Tensor,
    shift: Tensor,
    mask: Tensor | None = None,
    places: Tensor | None = None,
    *,
    epsilon: float = 1e-12,
) -> tuple[Tensor, ...]:
    """Also returns each sequence's length, and the sum before its normalization."""
    total = gather(word_table, ids, axis=0)
    total += gather(place_table, count_up(ids.shape[1]) if places is None else places, axis=0)
    if segments is not None and segment_table is not None:
        total += gather(segment_table, segments, axis=0)
    lengths = full(ids.shape[:1], 0, INT32)
    if mask is not None:
        lengths = reshape(reduce(mask.equals(1).to(INT32), "add", [1]), ids.shape[:1])
    return layer_norm(total, scale, shift, epsilon=epsilon)[0], lengths, total


@operator(f"{MICROSOFT}QEmbedLayerNormalization")
def _embed_quantized(
    ids: Tensor, segments: Tensor | None, *inputs: Any, epsilon: float = 1e-12
) -> tuple[Tensor, ...]:
    """The inputs are the codes of five parameters, the mask, five scales and five zero points."""
    stored = zip(inputs[:5], inputs[6:11], inputs[11:], strict=True)
    real: list[Any] = [x if x is None else dequantize(x, Grid(*grid)) for x, *grid in stored]
    return _embed(ids, segments, *real, *inputs[5:6], epsilon=epsilon)
