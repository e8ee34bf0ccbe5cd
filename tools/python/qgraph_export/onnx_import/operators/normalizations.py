"""Normalizations. The variance is that of the centred values, which cancels nothing."""

from collections.abc import Collection
from typing import Any

from ...linalg.reductions import accumulator, fold_window, mean, reduce
from ...linalg.tensors import Tensor
from ...linalg.views import along, pad, replaced, reshape
from ..registry import Node, element_type, fixed_axis, one_of, operator, widened


def _standardize(x: Tensor, axes: Collection[int], epsilon: float) -> tuple[Tensor, Tensor, Tensor]:
    """Returns the result, the mean and the reciprocal of the deviation."""
    centre = mean(x, axes)
    result, factor = _rescale(x - centre, axes, epsilon)
    return result, centre, factor


def _rescale(x: Tensor, axes: Collection[int], epsilon: float) -> tuple[Tensor, Tensor]:
    factor = 1 / (mean(x * x, axes) + epsilon).apply("sqrt")
    return x * factor, factor


def _per_channel(x: Tensor, scale: Tensor, bias: Tensor) -> Tensor:
    return x * along(scale.to(x.dtype), 1, x.rank) + along(bias.to(x.dtype), 1, x.rank)


@operator("LayerNormalization")
def layer_norm(
    x: Tensor,
    scale: Tensor,
    bias: Tensor | None = None,
    *,
    axis: int = -1,
    epsilon: float = 1e-5,
    stash_type: int = 1,
) -> tuple[Tensor, ...]:
    """Also returns the mean and the reciprocal of the deviation."""
    wide = widened(x)
    y, *statistics = _standardize(wide, range(fixed_axis(axis, x.rank), x.rank), epsilon)
    y = y * scale.to(y.dtype)
    y = y if bias is None else y + bias.to(y.dtype)
    return y.to(x.dtype), *(each.to(element_type(stash_type)) for each in statistics)


@operator("RMSNormalization", "SimplifiedLayerNormalization", ignores=["stash_type"])
def rms_norm(x: Tensor, scale: Tensor, *, axis: int = -1, epsilon: float = 1e-5) -> tuple[Any, ...]:
    """Also returns the reciprocal of the root mean square."""
    y, factor = _rescale(widened(x), range(fixed_axis(axis, x.rank), x.rank), epsilon)
    return (y * scale.to(y.dtype)).to(scale.dtype), factor


@operator("InstanceNormalization", widens=True)
def _instance_norm(x: Tensor, scale: Tensor, bias: Tensor, *, epsilon: float) -> Tensor:
    return _per_channel(_standardize(x, range(2, x.rank), epsilon)[0], scale, bias)


@operator("GroupNormalization", widens=True, ignores=["stash_type"])
def _group_norm(
    x: Tensor, scale: Tensor, bias: Tensor, *, num_groups: int, epsilon: float, node: Node
) -> Tensor:
    groups = reshape(x, replaced(x.shape, 1, num_groups, x.shape[1] // num_groups))
    y = _standardize(groups, range(2, groups.rank), epsilon)[0]
    # Before operator set 21, the parameters are those of a group.
    channels = y if node.opset < 21 else reshape(y, x.shape)
    return reshape(_per_channel(channels, scale, bias), x.shape)


@operator("BatchNormalization", widens=True)
def _batch_norm(
    x: Tensor,
    scale: Tensor,
    bias: Tensor,
    centre: Tensor,
    variance: Tensor,
    *,
    epsilon: float,
    momentum: float,
    training_mode: int = 0,
) -> tuple[Tensor, ...]:
    running: list[Tensor] = []
    if training_mode:
        axes, old = replaced(range(x.rank), 1), (centre, variance)
        centred = x - mean(x, axes)
        centre, variance = (reshape(mean(y, axes), scale.shape) for y in (x, centred * centred))
        pairs = zip(old, (centre, variance), strict=True)
        running = [a * momentum + b.to(a.dtype) * (1 - momentum) for a, b in pairs]
    factor = scale.to(x.dtype) / (variance.to(x.dtype) + epsilon).apply("sqrt")
    return _per_channel(x - along(centre.to(x.dtype), 1, x.rank), factor, bias), *running


@operator("LpNormalization", widens=True)
def _lp_norm(x: Tensor, *, axis: int, p: int) -> Tensor:
    is_square = one_of("order", p, {1: False, 2: True})
    norm = reduce(x * x if is_square else abs(x), "add", [fixed_axis(axis, x.rank)])
    return norm.equals(0).choose(0, x / (norm.apply("sqrt") if is_square else norm))


@operator("LRN", widens=True)
def _local_response_norm(x: Tensor, *, alpha: float, beta: float, bias: float, size: int) -> Tensor:
    squares = pad(x * x, *(replaced([0] * x.rank, 1, n) for n in ((size - 1) // 2, size // 2)))
    sums = fold_window(
        accumulator(x.shape, 0, x),
        [size],
        lambda at, offset, total: total + squares.at(*replaced(at, 1, at[1] + offset[0])),
    )
    return x / (sums * (alpha / size) + bias).apply("power", beta)
