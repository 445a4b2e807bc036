"""From the tokens of each sequence to one row."""

from __future__ import annotations

from ..._bridge import Handle, constant
from ..._bridge.arguments import as_choice
from .positions import OfTokens


class Pooling(OfTokens):
    """Of x and lengths: each sequence's "mean", "sum", "max", "first" or "last"; zeros if empty."""

    mode: str

    def __init__(self, mode: str = "mean") -> None:
        super().__init__(mode=as_choice(mode, "mode", ("mean", "sum", "max", "first", "last")))

    def _create(self) -> Handle:
        return Handle("pooling", constant(f"POOL_{self.mode.upper()}"))
