"""Functions of a sequence that comes piece by piece, and so of a run's State."""

from __future__ import annotations

from ..base import ANY, Nary


class Cached(Nary):
    _stateful = True


class CachedPositions(Cached):
    """Of x: each token's place, going on from the state's length."""

    _constructor = "cached_positions"

    def __init__(self) -> None:
        super().__init__()

    def _accepts(self, position: int) -> str:
        return ANY


class CachedAttention(Cached):
    """Of q, k and v: adds k and v to the state, and attends to all that it then holds."""

    _constructor = "cached_attention"

    def __init__(self, heads: int, kv_heads: int, causal: bool) -> None:
        super().__init__(heads=heads, kv_heads=kv_heads, causal=causal)
