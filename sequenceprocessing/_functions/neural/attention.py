"""Multi-head attention."""

from __future__ import annotations

import math

from ..._bridge import PRECISIONS, Handle
from ..._bridge.arguments import as_flag, as_integer, as_real
from ..base import ANY, INTEGER, REAL, Nary


class Attention(Nary):
    """softmax(scale·q·kᵀ + mask)·v for each head, in memory linear in the tokens.

    Its inputs are q, k and v; the mask, if `masked`; and, for packed batches, the lengths of the
    queries' sequences and of the keys'. The mask is (queries, keys) or (1, keys): true or non-zero
    integers hide a key, and reals are added. `scale` defaults to 1/√(a head's width).

    `causal` counts queries and keys alike from 0. For new queries over earlier keys, use the cache
    of `layers.MultiheadAttention`.

    With `kv_heads`, k and v have fewer heads, each shared by a run of q's. With `relative`, a table
    (heads, 2·r + 1) follows the mask: a score gets its head's cell at r + key - query, clipped.

    With `window`, a query sees only the keys at most that many places from its own, on either side,
    and the rest cost nothing.
    """

    _quiet_settings = (("kv_heads", None), ("relative", False), ("window", None))
    heads: int
    scale: float | None
    causal: bool
    masked: bool
    dropout: float
    kv_heads: int | None
    relative: bool
    window: int | None = None

    def __init__(
        self,
        heads: int = 1,
        *,
        scale: float | None = None,
        causal: bool = False,
        masked: bool = False,
        dropout: float = 0.0,
        kv_heads: int | None = None,
        relative: bool = False,
        window: int | None = None,
    ) -> None:
        super().__init__(
            heads=as_integer(heads, "heads", 1),
            scale=None if scale is None else as_real(scale, "scale", -math.inf),
            causal=as_flag(causal, "causal"),
            masked=as_flag(masked, "masked"),
            dropout=as_real(dropout, "dropout", 0, 1),
            kv_heads=None if kv_heads is None else as_integer(kv_heads, "kv_heads", 1),
            relative=as_flag(relative, "relative"),
            window=None if window is None else as_integer(window, "window", 0),
        )

    def _create(self) -> Handle:
        return self._create_in("float32")

    def _create_in(self, precision: str) -> Handle:
        settings = (self.heads, _or_nan(self.scale), self.dropout, self.causal, self.masked)
        arguments = (settings, self.kv_heads or self.heads, self.relative, PRECISIONS[precision])
        if self.window is None:
            return Handle("attention", *arguments)
        return Handle("windowed_attention", *arguments, self.window)

    def _accepts(self, position: int) -> str:
        if position == 3 and self.masked:
            return ANY
        return REAL if position < 3 + self.masked + self.relative else INTEGER

    def _key(self) -> object:
        return None if self.dropout else super()._key()


class DisentangledAttention(Attention):
    """DeBERTa's attention, whose score is scale·(q·k + k·Q[b] + q·K[b]) for a distance's bucket b.

    Its inputs are q, k and v; Q, if `position_queries` (transformers' "p2c"); K, if `position_keys`
    ("c2p"); the buckets; and, for packed batches, the lengths of the queries' sequences and of the
    keys'. Q and K are (rows, q's width). The buckets are 2·r + 1 of their rows' numbers: b is the
    one at r + query - key, clipped. `scale` defaults to 1/√(a head's width · the terms of the sum).
    """

    causal = masked = relative = False
    kv_heads = None
    position_queries: bool
    position_keys: bool

    def __init__(
        self,
        heads: int = 1,
        *,
        scale: float | None = None,
        dropout: float = 0.0,
        position_queries: bool = True,
        position_keys: bool = True,
    ) -> None:
        Nary.__init__(
            self,
            heads=as_integer(heads, "heads", 1),
            scale=None if scale is None else as_real(scale, "scale", -math.inf),
            dropout=as_real(dropout, "dropout", 0, 1),
            position_queries=as_flag(position_queries, "position_queries"),
            position_keys=as_flag(position_keys, "position_keys"),
        )

    def _create_in(self, precision: str) -> Handle:
        settings = (self.heads, _or_nan(self.scale), self.dropout)
        terms = (self.position_queries, self.position_keys)
        return Handle("disentangled_attention", *settings, *terms, PRECISIONS[precision])

    def _accepts(self, position: int) -> str:
        return REAL if position < 3 + self.position_queries + self.position_keys else INTEGER


def _or_nan(scale: float | None) -> float:
    return math.nan if scale is None else scale


def attention_in(attention: Attention, precision: str) -> Handle:
    """What runs it on the results of weights in that precision."""
    return attention._create_in(precision)
