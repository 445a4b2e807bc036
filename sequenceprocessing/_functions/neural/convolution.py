"""Functions of images laid out as (batch, channels, height, width)."""

from __future__ import annotations

from ..._bridge import Handle
from ..._bridge.arguments import as_choice, as_pair
from ..base import Nary, Unary


class Conv2D(Nary):
    """Of images and OIHW kernels. An axis becomes (input + 2·padding - kernel) // stride + 1."""

    _constructor = "conv_2d"
    stride: tuple[int, int]
    padding: tuple[int, int]

    def __init__(
        self, stride: int | tuple[int, int] = 1, padding: int | tuple[int, int] = 0
    ) -> None:
        super().__init__(
            stride=as_pair(stride, "stride", 1), padding=as_pair(padding, "padding", 0)
        )


class Subsampling2D(Unary):
    """The "max" or the "average" of each region. Each axis gets input // region places."""

    _has_derivative = False
    region: tuple[int, int]
    mode: str

    def __init__(self, region: int | tuple[int, int], mode: str = "max") -> None:
        super().__init__(
            region=as_pair(region, "region", 1), mode=as_choice(mode, "mode", ("max", "average"))
        )

    def _create(self) -> Handle:
        return Handle("subsampling_2d", self.region, self.mode == "average")
