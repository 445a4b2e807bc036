"""Positions, multi-head attention and transformer blocks."""

from __future__ import annotations

import math
from typing import Any, Callable

import numpy as np

from .._bridge.arguments import as_choice, as_flag, as_integer, as_real
from .._functions.elementwise.activations import GELU, ReLU
from .._functions.neural.attention import Attention
from .._functions.sequence.cached import CachedAttention, CachedPositions
from .._functions.sequence.positions import LAYOUTS, Positions, Rotary, Sinusoidal
from .._functions.structure.rearrange import Split
from .._ir.node import Node
from .._runtime.graph import Graph
from ._basic import Layer, LayerNorm, Linear, project
from ._blocks import Step, feed_forward, post_norm, pre_norm
from ._errors import explained


def _positions(x: Node, lengths: Node | None, cache: bool = False) -> Node:
    if not cache:
        return Positions()(x) if lengths is None else Positions()(x, lengths)
    if lengths is not None:
        raise ValueError("cache: it holds one sequence, so it takes no lengths")
    return CachedPositions()(x)


class PositionLayer(Layer):
    _function: Sinusoidal | Rotary

    @explained
    def __call__(
        self,
        x: Node,
        lengths: Node | None = None,
        *,
        positions: Node | None = None,
        cache: bool = False,
    ) -> Node:
        """With `cache`, the places go on from the length of the run's state."""
        if positions is None:
            positions = _positions(x, lengths, as_flag(cache, "cache"))
        return self._function(x, positions)


class SinusoidalPositions(PositionLayer):
    """Adds sines and cosines of each token's place in its sequence, or of the `positions` given."""

    def __init__(self, graph: Graph, name: str, embedding_dim: int, base: float = 10000.0) -> None:
        super().__init__(graph, name)
        self._function = Sinusoidal(embedding_dim, base)
        self._widths = {"x": self._function.width}


class RotaryPositions(PositionLayer):
    """Turns pairs of each head's columns by the token's place, or by the `positions` given.

    A pair is two neighbours, or with `layout="half"` a column of each half.
    """

    def __init__(
        self,
        graph: Graph,
        name: str,
        head_dim: int,
        base: float = 10000.0,
        *,
        layout: str = "interleaved",
    ) -> None:
        super().__init__(graph, name)
        self._function = Rotary(head_dim, base, layout=layout)


class MultiheadAttention(Layer):
    """Self- or cross-attention, over packed (tokens, embed_dim) or (batch, tokens, embed_dim).

    Three axes are always batch-first, unlike PyTorch's default. `num_kv_heads` has groups of heads
    share their keys and values. `rotary`, which is "interleaved" (or True) or "half", gives queries
    and keys rotary positions in that layout. With `window`, a query sees only the keys at most that
    many places from its own.
    """

    def __init__(
        self,
        graph: Graph,
        name: str,
        embed_dim: int,
        num_heads: int,
        dropout: float = 0.0,
        bias: bool = True,
        *,
        kdim: int | None = None,
        vdim: int | None = None,
        rotary: bool | str = False,
        rotary_base: float = 10000.0,
        num_kv_heads: int | None = None,
        window: int | None = None,
    ) -> None:
        super().__init__(graph, name)
        self.embed_dim = size = as_integer(embed_dim, "embed_dim", 1)
        self.num_heads = as_integer(num_heads, "num_heads", 1)
        self.num_kv_heads = as_integer(
            num_heads if num_kv_heads is None else num_kv_heads, "num_kv_heads", 1
        )
        self.dropout = as_real(dropout, "dropout", 0, 1)
        self.window = None if window is None else as_integer(window, "window", 0)
        if size % num_heads:
            raise ValueError(f"num_heads: expected a divisor of the width {size}, got {num_heads}")
        if num_heads % self.num_kv_heads:
            raise ValueError(
                f"num_kv_heads: expected a divisor of the {num_heads} heads, got {num_kv_heads}"
            )
        head_dim = size // self.num_heads
        self._rotary = None
        if rotary:
            layout = as_choice(rotary, "rotary", LAYOUTS) if isinstance(rotary, str) else LAYOUTS[0]
            self._rotary = Rotary(head_dim, as_real(rotary_base, "rotary_base", 0), layout=layout)

        # The columns that go into the projections of q, k and v, and that come out of them.
        given = (size if n is None else as_integer(n, "kdim and vdim", 1) for n in (kdim, vdim))
        widths = [size, *given]
        self._widths = dict(zip(("query", "key", "value"), widths))
        self._sizes = [size, *[head_dim * self.num_kv_heads] * 2]
        self._joint = widths == self._sizes == [size] * 3
        if self._joint:
            self._uniform("in_proj_weight", (3 * size, size), math.sqrt(6 / (4 * size)))
        else:
            for part, shape in zip("qkv", zip(self._sizes, widths)):
                self._uniform(f"{part}_proj_weight", shape, math.sqrt(6 / sum(shape)))
        self._bias = self._parameter("in_proj_bias", np.zeros(sum(self._sizes))) if bias else None
        self.out_proj = self._child(Linear, "out_proj", size, size, bias)

    def _project(self, query: Node, key: Node, value: Node) -> Any:
        own = self.parameters
        if self._joint and query is key is value:
            return Split(self._sizes)(project(query, own["in_proj_weight"], self._bias))
        split: Any = Split(self._sizes, axis=0)
        if self._joint:
            weights = split(own["in_proj_weight"])
        else:
            weights = [own[f"{part}_proj_weight"] for part in "qkv"]
        biases = [None] * 3 if self._bias is None else split(self._bias)
        return map(project, (query, key, value), weights, biases)

    @explained
    def __call__(
        self,
        query: Node,
        key: Node | None = None,
        value: Node | None = None,
        *,
        lengths: Node | None = None,
        key_lengths: Node | None = None,
        attn_mask: Any = None,
        is_causal: bool = False,
        cache: bool = False,
    ) -> Node:
        """`key` defaults to `query`, `value` to `key`, and `key_lengths` to `lengths`.

        `attn_mask` is (queries, keys) or (1, keys), over all the packed tokens. True or a non-zero
        integer hides a key, and a real is added to its score.

        With `cache`, each run is the next piece of a sequence, and also attends to the earlier
        pieces, which the run's state holds: see `Program.new_state`. There is no dropout then.
        """
        if lengths is None and key_lengths is not None:
            raise ValueError("key_lengths: the queries need their lengths too")
        key = query if key is None else key
        key_lengths = lengths if key_lengths is None else key_lengths
        extras = [extra for extra in (attn_mask, lengths, key_lengths) if extra is not None]
        if as_flag(cache, "cache") and extras:
            raise ValueError("cache: it holds one sequence, so it takes no lengths and no mask")
        if cache and self.window is not None:
            raise ValueError("cache: it attends to every earlier token, so it takes no window")
        if cache and key.shape[:-1] != query.shape[:-1]:
            raise ValueError(
                f"cache: expected a key for each query, got shapes {key.shape} and {query.shape}"
            )
        q, k, v = self._project(query, key, key if value is None else value)
        if self._rotary:
            positions = _positions(query, lengths, cache)
            q = self._rotary(q, positions)
            k = self._rotary(k, positions if cache else _positions(key, key_lengths))
        if cache:
            causal = as_flag(is_causal, "is_causal")
            return self.out_proj(
                CachedAttention(self.num_heads, self.num_kv_heads, causal)(q, k, v)
            )
        attend = Attention(
            self.num_heads,
            kv_heads=None if self.num_kv_heads == self.num_heads else self.num_kv_heads,
            causal=is_causal,
            masked=attn_mask is not None,
            dropout=self.dropout,
            window=self.window,
        )
        return self.out_proj(attend(q, k, v, *extras))


class TransformerBlock(Layer):
    _attentions: tuple[str, ...]

    def __init__(
        self,
        graph: Graph,
        name: str,
        d_model: int,
        nhead: int,
        dim_feedforward: int = 2048,
        dropout: float = 0.1,
        activation: str | Callable[[Node], Node] = "relu",
        layer_norm_eps: float = 1e-5,
        *,
        norm_first: bool = False,
        bias: bool = True,
        rotary: bool | str = False,
        rotary_base: float = 10000.0,
        num_kv_heads: int | None = None,
        window: int | None = None,
    ) -> None:
        super().__init__(graph, name)
        if not callable(activation):
            activation = (
                ReLU()
                if as_choice(activation, "activation", ("relu", "gelu")) == "relu"
                else GELU()
            )
        self.activation = activation
        self.dropout = dropout
        self.norm_first = norm_first
        self._attend = [
            self._child(
                MultiheadAttention,
                part,
                d_model,
                nhead,
                dropout,
                bias,
                rotary=rotary if part == "self_attn" else False,
                rotary_base=rotary_base,
                num_kv_heads=num_kv_heads,
                window=window if part == "self_attn" else None,
            )
            for part in self._attentions
        ]
        self._widths = dict.fromkeys(("src", "tgt", "memory"), self._attend[0].embed_dim)
        self.linear1 = self._child(Linear, "linear1", d_model, dim_feedforward, bias)
        self.linear2 = self._child(Linear, "linear2", dim_feedforward, d_model, bias)
        self._norms = [
            self._child(LayerNorm, f"norm{i + 1}", d_model, layer_norm_eps, bias=bias)
            for i in range(len(self._attentions) + 1)
        ]

    def _feed_forward(self, x: Node) -> Node:
        return feed_forward(x, self.linear1, self.activation, self.linear2, self.dropout)

    def _residuals(self, x: Node, *attentions: Step) -> Node:
        residual = pre_norm if self.norm_first else post_norm
        for norm, part in zip(self._norms, (*attentions, self._feed_forward)):
            x = residual(x, norm, part, self.dropout)
        return x


class TransformerEncoderLayer(TransformerBlock):
    """Self-attention and a feed-forward network, each with a residual and a layer norm.

    An input of three axes is always batch-first, unlike PyTorch's default.
    """

    _attentions = ("self_attn",)

    @explained
    def __call__(
        self,
        src: Node,
        lengths: Node | None = None,
        *,
        src_mask: Any = None,
        is_causal: bool = False,
        cache: bool = False,
    ) -> Node:
        return self._residuals(
            src,
            lambda x: self._attend[0](
                x, lengths=lengths, attn_mask=src_mask, is_causal=is_causal, cache=cache
            ),
        )


class TransformerDecoderLayer(TransformerBlock):
    """The same, with attention to `memory` between them. Pass `tgt_is_causal=True` to generate.

    An input of three axes is always batch-first, unlike PyTorch's default. `window` and `cache`
    are for the self-attention: `memory` is seen whole, and given whole at each run.
    """

    _attentions = ("self_attn", "multihead_attn")

    @explained
    def __call__(
        self,
        tgt: Node,
        memory: Node,
        lengths: Node | None = None,
        memory_lengths: Node | None = None,
        *,
        tgt_mask: Any = None,
        memory_mask: Any = None,
        tgt_is_causal: bool = False,
        cache: bool = False,
    ) -> Node:
        own, cross = self._attend
        return self._residuals(
            tgt,
            lambda x: own(
                x, lengths=lengths, attn_mask=tgt_mask, is_causal=tgt_is_causal, cache=cache
            ),
            lambda x: cross(
                x, memory, lengths=lengths, key_lengths=memory_lengths, attn_mask=memory_mask
            ),
        )
