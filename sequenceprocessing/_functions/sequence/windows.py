"""The half of a convolution over packed sequences that is not a Matmul."""

from __future__ import annotations

from ..._bridge.arguments import as_integer
from ..base import INTEGER, REAL, Nary


class Windows(Nary):
    """Of (tokens, channels) and perhaps lengths: each token's window, as (tokens, channels·size).

    A window has `size` tokens, `dilation` apart, starts `before` its own, and sees zeros beyond the
    ends of its sequence.
    """

    _constructor = "windows"
    size: int
    dilation: int
    before: int

    def __init__(self, size: int, dilation: int = 1, before: int = 0) -> None:
        super().__init__(
            size=as_integer(size, "size", 1),
            dilation=as_integer(dilation, "dilation", 1),
            before=as_integer(before, "before", 0),
        )

    def _accepts(self, position: int) -> str:
        return INTEGER if position else REAL
