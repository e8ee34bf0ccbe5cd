"""The settings that a model runs under, and their targets. Needs only the standard library."""

from collections.abc import Iterator
from dataclasses import dataclass

LEAST_MEAN_INTEGER_SHARE = 0.9
MOST_REPAIR_RATIO = 4


@dataclass(frozen=True)
class Result:
    """The figures of one model under one variant."""

    # Of the worst output, against PyTorch.
    sqnr: float
    figure: str
    # Over PyTorch's, for a decoder.
    perplexity_ratio: float | None
    integer_share: float
    bits_per_weight: float
    speed_up: float
    widened: int
    quantize_seconds: float
    # The time that widening added, over that of a plain calibration.
    repair_ratio: float | None = None


@dataclass(frozen=True)
class Variant:
    """A scheme with default settings, and its targets. None is no target."""

    scheme: str
    has_samples: bool = True
    least_sqnr: float | None = 20
    most_perplexity_ratio: float = 1.05
    least_integer_share: float = 0
    most_bits_per_weight: float | None = None
    must_beat_float: bool = True

    @property
    def name(self) -> str:
        """What `--variant` calls it."""
        return self.scheme.lower() + ("" if self.has_samples else "-no-samples")

    def misses(self, result: Result) -> Iterator[str]:
        """Describes each target that is missed. NaN misses."""
        ratio, share, bits = result.perplexity_ratio, result.integer_share, result.bits_per_weight
        if self.least_sqnr is not None and not result.sqnr >= self.least_sqnr:
            yield f"{result.sqnr:.2f} dB, below {self.least_sqnr}"
        if ratio is not None and not ratio <= self.most_perplexity_ratio:
            yield f"{ratio:.3f} times float's perplexity, above {self.most_perplexity_ratio}"
        if share < self.least_integer_share:
            yield f"{share:.1%} of multiply-adds in integers, below {self.least_integer_share:.0%}"
        if self.most_bits_per_weight is not None and bits > self.most_bits_per_weight:
            yield f"{bits:.2f} bits a weight, above {self.most_bits_per_weight}"
        if self.must_beat_float and result.speed_up <= 1:
            yield f"{result.speed_up:.2f} times the speed of float"
        if result.repair_ratio is not None and result.repair_ratio > MOST_REPAIR_RATIO:
            yield f"the repair takes {result.repair_ratio:.1f} times a plain calibration"


W8A8 = Variant("W8A8", least_integer_share=0.6)
FOUR_BITS = Variant(
    "W4A16",
    has_samples=False,
    least_sqnr=None,
    most_perplexity_ratio=1.2,
    most_bits_per_weight=5.7,
    must_beat_float=False,
)
STATIC = (W8A8,)
# For models whose work is mostly in linear layers.
LINEAR = (W8A8, Variant("W8A8_DYNAMIC"))
DECODER = (*LINEAR, Variant("W8A8_DYNAMIC", has_samples=False, most_perplexity_ratio=1.08))
VARIANT_NAMES = tuple(each.name for each in (*DECODER, FOUR_BITS))
