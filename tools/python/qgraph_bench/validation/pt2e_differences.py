"""Compares QGraph's sites with torchao's, and names the cause of each difference."""

import itertools
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from qgraph_export.errors import UserError

from ..peers import xnnpack
from ..peers.xnnpack import PRODUCTS, Tensor
from .sites import Layer, Parameters, Site

TOLERANCE = 1e-5
UNEXPLAINED = "unexplained"
# QGraph widens a weight's scale until the bias has no larger code.
_LARGEST_BIAS = 2.0**30
# Whether QGraph shares a scale across a kind of layer where XNNPACK does the opposite.
_SHARING = {
    ("avg_pool2d", False): "average pool",
    ("clamp", False): "clamp",
    ("upsample_nearest2d", True): "upsample",
}


@dataclass(frozen=True)
class Finding:
    """The comparison of one site."""

    role: str
    name: str
    # None where both sides agree.
    cause: str | None
    detail: str = ""
    # How far the scale is from torchao's, given the same members of the group.
    error: float = 0.0


def compare(layers: list[Layer], tensors: list[Tensor]) -> list[Finding]:
    """Returns a finding for each weight and each activation that either side quantizes."""
    findings = []
    sites: dict[Tensor, Site] = {}
    for layer, result in _pair_layers(layers, tensors):
        activations = [site for site in layer.reads if site.extremes]
        for operand, site in _pair_operands(result.operands, activations):
            if sites.setdefault(operand, site).group != site.group:
                findings.append(Finding("activation", site.name, UNEXPLAINED, "has two scales"))
        if layer.kind in PRODUCTS:
            findings.append(_compare_weight(layer, result))
    for tensor in tensors:
        if tensor in sites and tensor.observer:
            findings.append(_compare_activation(tensor, sites, tensors))
        elif tensor in sites:
            findings.append(Finding("activation", sites[tensor].name, UNEXPLAINED, "only ours"))
        elif tensor.observer:
            findings.append(Finding("activation", tensor.name, _why_not_rounded(tensor), "float"))
    return findings


def _pair_layers(layers: list[Layer], tensors: list[Tensor]) -> Iterator[tuple[Layer, Tensor]]:
    """Pairs the layers of each kind in their order. Clamps have no sites of their own."""
    for kind in dict.fromkeys(t.kind for t in tensors if t.kind not in ("input", "clamp")):
        ours = [layer for layer in layers if layer.kind == kind]
        theirs = [tensor for tensor in tensors if tensor.kind == kind]
        if len(ours) != len(theirs):
            raise UserError(f"QGraph lists {len(ours)} of the {len(theirs)} {kind} layers")
        yield from zip(ours, theirs, strict=True)


def _pair_operands(operands: list[Tensor], sites: list[Site]) -> Iterator[tuple[Tensor, Site]]:
    """Where a layer quantizes only some operands, the observed ranges tell which."""

    def distance(chosen: Iterable[Tensor]) -> float:
        ours = np.array([site.extremes for site in sites])
        return float(np.abs(ours - np.array([each.extremes for each in chosen])).sum())

    return zip(min(itertools.combinations(operands, len(sites)), key=distance), sites, strict=True)


def _why_not_rounded(tensor: Tensor) -> str:
    readers = [reader.kind for reader in tensor.readers]
    if not readers:
        return "result"
    if tensor.kind in PRODUCTS and readers == ["add"]:
        return "accumulator"
    if tensor.kind in PRODUCTS and readers == ["clamp"]:
        return "clamp"
    return UNEXPLAINED


def _compare_weight(layer: Layer, result: Tensor) -> Finding:
    activation, weight, *_ = layer.reads
    theirs = xnnpack.parameters(result.weight_observer)
    least = np.abs(result.bias) / _LARGEST_BIAS / activation.parameters.scale
    expected = replace(theirs, scale=np.maximum(theirs.scale, least))
    return _compare_values("weight", weight, theirs, expected, "bias range")


def _compare_activation(
    tensor: Tensor, sites: dict[Tensor, Site], tensors: list[Tensor]
) -> Finding:
    site = sites[tensor]
    ours = [each for each in tensors if each in sites and sites[each].group == site.group]
    theirs = [each for each in tensors if each.observer is tensor.observer]
    actual = xnnpack.parameters(tensor.observer)
    if ours == theirs:
        return _compare_values("activation", site, actual, actual, UNEXPLAINED)
    cause = _why_groups_differ(ours, theirs, sites)
    finding = _compare_values("activation", site, actual, xnnpack.observe(ours), cause)
    if finding.cause is None:
        return Finding("activation", site.name, cause, "another group, same scale", finding.error)
    return finding


def _why_groups_differ(ours: list[Tensor], theirs: list[Tensor], sites: dict[Tensor, Site]) -> str:
    """Names the layers across which only one side shares, if they account for both groups."""

    def we_share(result: Tensor, operand: Tensor) -> bool:
        return result in sites and operand in sites and sites[result].group == sites[operand].group

    def they_share(result: Tensor, operand: Tensor) -> bool:
        return result.observer is not None and result.observer is operand.observer

    if not (_is_connected(ours, we_share) and _is_connected(theirs, they_share)):
        return UNEXPLAINED
    members = {*ours, *theirs}
    causes = {
        _SHARING.get((result.kind, we_share(result, operand)), UNEXPLAINED)
        for result in members
        for operand in members.intersection(result.operands)
        if we_share(result, operand) != they_share(result, operand)
    }
    return UNEXPLAINED if UNEXPLAINED in causes or not causes else " and ".join(sorted(causes))


def _is_connected(group: list[Tensor], shares: Callable[[Tensor, Tensor], bool]) -> bool:
    reached = group[:1]
    for tensor in reached:
        neighbours = (*tensor.operands, *tensor.readers)
        reached += [each for each in neighbours if each not in reached and shares(tensor, each)]
    return len(reached) == len(group)


def _compare_values(
    role: str, site: Site, theirs: Parameters, expected: Parameters, cause: str
) -> Finding:
    """`cause` explains a difference from `theirs` only if the site has the `expected` values."""
    ours = site.parameters
    detail = _describe(ours, theirs)
    error = _relative_error(ours, expected)
    if not _agree(ours, expected):
        return Finding(role, site.name, UNEXPLAINED, f"{detail}; off by {error:.1e}", error)
    return Finding(role, site.name, None if _agree(ours, theirs) else cause, detail, error)


def _relative_error(ours: Parameters, theirs: Parameters) -> float:
    return float(np.abs(ours.scale.astype(np.float64) / theirs.scale - 1).max())


def _agree(ours: Parameters, theirs: Parameters) -> bool:
    return _relative_error(ours, theirs) <= TOLERANCE and ours.zero_point == theirs.zero_point


def _describe(ours: Parameters, theirs: Parameters) -> str:
    if len(ours.scale) > 1:
        same = np.isclose(ours.scale, theirs.scale, rtol=TOLERANCE, atol=0)
        return f"another scale in {np.sum(~same)} of {len(same)} channels"
    return " against ".join(
        f"scale {each.scale[0]:.6g} and zero point {each.zero_point}" for each in (ours, theirs)
    )
