"""Multi-head attention."""

from __future__ import annotations

import math

from ..._bridge import Handle
from ..._bridge.arguments import as_flag, as_integer, as_real
from ..base import ANY, INTEGER, REAL, Nary


class Attention(Nary):
    """softmax(scale·q·kᵀ + mask)·v for each head, in memory linear in the tokens.

    Its inputs are q, k and v; the mask, if `masked`; and, for packed batches, the lengths of the
    queries' sequences and of the keys'. The mask is (queries, keys) or (1, keys): true or non-zero
    integers hide a key, and reals are added. `scale` defaults to 1/√(a head's width).
    """

    heads: int
    scale: float | None
    causal: bool
    masked: bool
    dropout: float

    def __init__(
        self,
        heads: int = 1,
        *,
        scale: float | None = None,
        causal: bool = False,
        masked: bool = False,
        dropout: float = 0.0,
    ) -> None:
        super().__init__(
            heads=as_integer(heads, "heads", 1),
            scale=None if scale is None else as_real(scale, "scale", -math.inf),
            causal=as_flag(causal, "causal"),
            masked=as_flag(masked, "masked"),
            dropout=as_real(dropout, "dropout", 0, 1),
        )

    def _create(self) -> Handle:
        settings = {name: getattr(self, name) for name in self._settings}
        return Handle(
            "attention", {**settings, "scale": math.nan if self.scale is None else self.scale}
        )

    def _accepts(self, position: int) -> str:
        return REAL if position < 3 else ANY if position == 3 and self.masked else INTEGER

    def _key(self) -> object:
        return None if self.dropout else super()._key()
