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
        return attention_in(self, "float32")

    def _accepts(self, position: int) -> str:
        if position == 3 and self.masked:
            return ANY
        return REAL if position < 3 + self.masked + self.relative else INTEGER

    def _key(self) -> object:
        return None if self.dropout else super()._key()


def attention_in(attention: Attention, precision: str) -> Handle:
    scale = math.nan if attention.scale is None else attention.scale
    settings = (attention.heads, scale, attention.dropout, attention.causal, attention.masked)
    kv_heads = attention.kv_heads or attention.heads
    arguments = (settings, kv_heads, attention.relative, PRECISIONS[precision])
    if attention.window is None:
        return Handle("attention", *arguments)
    return Handle("windowed_attention", *arguments, attention.window)
