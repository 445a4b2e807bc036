"""Recurrent layers as single functions."""

from __future__ import annotations

from collections.abc import Sequence

from ..._bridge import Handle, constant
from ..._bridge.arguments import as_choice, as_flag
from ..._ir.node import Node
from ..base import INTEGER, REAL, Nary, Packing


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

    def _packs(self, inputs: Sequence[Node], gradient: bool) -> list[Packing]:
        return [
            Packing(i, transpose=True) for i in ((1, 2, 5, 6) if self.bidirectional else (1, 2))
        ]
