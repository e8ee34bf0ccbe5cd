"""The geometry of convolutions and pools."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from ..linalg.code import require
from ..linalg.sizes import Size, at_least, at_most, divide_up, maximum, minimum
from ..linalg.tensors import Shape, Tensor
from ..linalg.views import pad
from .registry import one_of


@dataclass(frozen=True)
class Slide:
    """How a window moves along one axis."""

    size: Size
    kernel: Size
    stride: int
    dilation: int
    before: Size
    after: Size
    # How many windows there are.
    count: Size

    @property
    def overhang(self) -> Size:
        """The padding that the last window needs, which `ceil_mode` makes more than `after`."""
        end = (self.count - 1) * self.stride + (self.kernel - 1) * self.dilation + 1
        return maximum(end - self.before - self.size, self.after)

    def source(self, window: Size, offset: Size) -> Size:
        """The index that a position of a window reads, in the input without its padding."""
        return window * self.stride + offset * self.dilation - self.before

    def expression(self, window: int, offset: int) -> str:
        """The index in the padded input, from the numbers of two loops."""
        return f"d{window} * {self.stride} + d{offset} * {self.dilation}"


@dataclass(frozen=True)
class Window:
    """The attributes that all sliding operators share. An empty list means the default."""

    kernel_shape: Sequence[int] = ()
    auto_pad: str = "NOTSET"
    pads: Sequence[int] = ()
    strides: Sequence[int] = ()
    dilations: Sequence[int] = ()
    ceil_mode: int = 0

    def steps(self, rank: int) -> list[tuple[int, int]]:
        """Returns the stride and the dilation of each axis."""
        strides, dilations = self.strides or [1] * rank, self.dilations or [1] * rank
        is_whole = len(strides) == len(dilations) == rank and len(self.pads) in (0, 2 * rank)
        require(int(is_whole), f"strides, dilations and pads for {rank} axes")
        require(int(min(1, *strides, *dilations) > 0), "positive strides and dilations")
        return list(zip(strides, dilations, strict=True))

    @property
    def keeps_size(self) -> bool:
        """Whether the padding follows from the sizes."""
        ways = {"": False, "NOTSET": False, "VALID": False, "SAME_UPPER": True, "SAME_LOWER": True}
        return one_of("auto_pad", self.auto_pad, ways)

    def given_padding(self, axis: int) -> tuple[Size, Size]:
        """Returns the padding before and after an axis, by `pads`."""
        if not self.pads or self.auto_pad == "VALID":
            return 0, 0
        return self.pads[axis], self.pads[len(self.pads) // 2 + axis]

    def share(self, total: Size) -> tuple[Size, Size]:
        """Shares padding out between the two ends of an axis."""
        small, large = total // 2, at_least(total - total // 2, 0)
        return (small, large) if self.auto_pad == "SAME_UPPER" else (large, small)

    def slides(self, sizes: Shape, kernel: Shape = ()) -> list[Slide]:
        """Returns the geometry of each spatial axis. By default the kernel is `kernel_shape`."""
        kernel = kernel or self.kernel_shape
        require(int(len(sizes) == len(kernel) > 0), f"an input with {len(kernel)} spatial axes")
        result = []
        for axis, (stride, dilation) in enumerate(self.steps(len(sizes))):
            size, reach = sizes[axis], (kernel[axis] - 1) * dilation + 1
            if self.keeps_size:
                count = divide_up(size, stride)
                before, after = self.share(maximum((count - 1) * stride + reach - size, 0))
            else:
                before, after = self.given_padding(axis)
                slack = before + size + after - reach
                count = slack // stride + 1
                if self.ceil_mode:
                    # No window starts in the padding after the input.
                    count = minimum(divide_up(slack, stride) + 1, divide_up(before + size, stride))
            require(at_most(1, count), f"{size} to hold a window of {reach}, with its padding")
            count = at_least(count, 1)
            result.append(Slide(size, kernel[axis], stride, dilation, before, after, count))
        return result


def pad_for(x: Tensor, slides: Sequence[Slide], element: Any, overhangs: bool = False) -> Tensor:
    """Pads the last axes of `x`, one for each slide."""
    others = [0] * (x.rank - len(slides))
    after = [each.overhang if overhangs else each.after for each in slides]
    return pad(x, [*others, *(each.before for each in slides)], [*others, *after], element)
