"""Positions in packed batches: one (tokens, features) matrix and a vector of lengths."""

from __future__ import annotations

from ..._bridge import Handle
from ..._bridge.arguments import as_choice, as_integer, as_real
from ..base import ANY, INTEGER, REAL, Nary

LAYOUTS = ("interleaved", "half")


class Positions(Nary):
    """Of x and, unless it is one sequence, its lengths: each token's place in its sequence."""

    _constructor = "positions"

    def __init__(self) -> None:
        super().__init__()

    def _accepts(self, position: int) -> str:
        return INTEGER if position else ANY


class OfTokens(Nary):
    """A function of a matrix of tokens and a vector of integers."""

    def _accepts(self, position: int) -> str:
        return INTEGER if position else REAL


class Angles(OfTokens):
    width: int
    base: float

    def __init__(self, width: int, base: float = 10000.0) -> None:
        super().__init__(width=as_integer(width, "width", 2), base=as_real(base, "base", 0))


class Sinusoidal(Angles):
    """Of x and positions p: adds sin and cos of p·base^(-2i/width) to columns 2i and 2i + 1."""

    _constructor = "sinusoidal"


class Rotary(Angles):
    """Of x and positions p: turns columns 2i and 2i + 1 of each head by p·base^(-2i/width).

    With `layout="half"`, it turns columns i and i + width/2, as Llama's checkpoints expect.
    """

    _quiet_settings = (("layout", "interleaved"),)
    layout: str

    def __init__(self, width: int, base: float = 10000.0, *, layout: str = "interleaved") -> None:
        OfTokens.__init__(
            self,
            width=as_integer(width, "width", 2),
            base=as_real(base, "base", 0),
            layout=as_choice(layout, "layout", LAYOUTS),
        )

    def _create(self) -> Handle:
        return Handle("half_rotary" if self.layout == "half" else "rotary", self.width, self.base)
