"""Functions of packed batches: one (tokens, features) matrix and a vector of lengths."""

from __future__ import annotations

from collections.abc import Sequence

from .._bridge import Handle, constant
from .._checks import as_choice, as_flag, as_integer, as_real
from .._node import Node
from .base import ANY, INTEGER, REAL, Nary


class Recurrent(Nary):
    """One recurrent layer over whole sequences. `sp.layers` builds its weights for you.

    `cell` is "tanh", "relu", "gru" or "lstm". The inputs are x; weight_ih, weight_hh, bias_ih and
    bias_hh for each direction, as in PyTorch; the lengths, if `has_lengths`; and, if `has_state`,
    the first h (and c), as (directions, sequences, units). It gives y and the last h (and c).
    """

    cell: str
    bidirectional: bool
    has_lengths: bool
    has_state: bool

    def __init__(
        self,
        cell: str,
        *,
        bidirectional: bool = False,
        has_lengths: bool = True,
        has_state: bool = False,
    ) -> None:
        super().__init__(
            cell=as_choice(cell, "cell", ("tanh", "relu", "gru", "lstm")),
            bidirectional=as_flag(bidirectional, "bidirectional"),
            has_lengths=as_flag(has_lengths, "has_lengths"),
            has_state=as_flag(has_state, "has_state"),
        )

    def _create(self) -> Handle:
        cell = constant(f"CELL_{self.cell.upper()}")
        return Handle("recurrent", (cell, self.bidirectional, self.has_lengths, self.has_state))

    def _accepts(self, position: int) -> str:
        return INTEGER if self.has_lengths and position == 5 + 4 * self.bidirectional else REAL

    def _packs(self, inputs: Sequence[Node], gradient: bool) -> list[tuple[int, bool, bool]]:
        return [(i, True, False) for i in ((1, 2, 5, 6) if self.bidirectional else (1, 2))]


class Positions(Nary):
    """Of x and, unless it is one sequence, its lengths: each token's place in its sequence."""

    _kind = "positions"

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

    _kind = "sinusoidal"


class Rotary(Angles):
    """Of x and positions p: turns columns 2i and 2i + 1 of each head by p·base^(-2i/width)."""

    _kind = "rotary"


class Pooling(OfTokens):
    """Of x and lengths: each sequence's "mean", "sum", "max", "first" or "last"; zeros if empty."""

    mode: str

    def __init__(self, mode: str = "mean") -> None:
        super().__init__(mode=as_choice(mode, "mode", ("mean", "sum", "max", "first", "last")))

    def _create(self) -> Handle:
        return Handle("pooling", constant(f"POOL_{self.mode.upper()}"))
