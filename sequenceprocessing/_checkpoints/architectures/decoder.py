"""What language models such as Qwen and Gemma share, when they are used to read a text."""

from __future__ import annotations

from typing import Callable

from ..._functions.neural.attention import Attention
from ..._ir.node import Node
from ..config import Config
from .base import Architecture, HeadLayout
from .blocks import ACTIVATIONS, Blocks, Step, feed_forward, in_heads
from .readout import Readout


class Decoder(Architecture):
    """Rotary positions, RMS norms, gated layers, and heads that share their keys and values."""

    prefix = "model."
    unprefixed = ("score.",)
    table = "embed_tokens.weight"
    defaults = {
        "rms_norm_eps": 1e-6,
        "attention_bias": False,
        "attention_dropout": 0.0,
        "sliding_window": 4096,
        "is_causal": True,
        "token_classification_bias": True,
    }

    # A subclass sets these too.
    activation: str
    scale: float
    base: float
    local_base: float
    is_local: Callable[[int], bool]

    def configure(self, config: Config) -> None:
        self.read_sizes(config)
        self.kv_heads = config.integer("num_key_value_heads", otherwise=self.heads)
        self.head_width = config.integer("head_dim", 2)
        self.padding = config.integer("pad_token_id", 0, otherwise=0)
        self.epsilon = config.real("rms_norm_eps")
        self.attention_bias = config.flag("attention_bias")
        self.attention_dropout = config.share("attention_dropout")
        self.is_causal = config.flag("is_causal")
        self.window = config.integer("sliding_window") - self.is_causal  # which counts the query
        if self.heads % self.kv_heads:
            raise ValueError(
                f"config.json: num_key_value_heads={self.kv_heads} does not divide {self.heads}"
            )

    def norm(self, b: Blocks, name: str) -> Step:
        return b.rms_norm(name, self.epsilon)

    def attention(self, b: Blocks, x: Node, is_local: bool) -> Node:
        def heads(name: str, count: int) -> Node:
            width = count * self.head_width
            return b.linear(f"self_attn.{name}_proj", width, self.attention_bias)(x)

        rotate = b.rotary(self.head_width, self.local_base if is_local else self.base)
        q, k, v = heads("q", self.heads), heads("k", self.kv_heads), heads("v", self.kv_heads)
        q = rotate(in_heads(q, self.heads, self.norm(b, "self_attn.q_norm")))
        k = rotate(in_heads(k, self.kv_heads, self.norm(b, "self_attn.k_norm")))
        attention = Attention(
            self.heads,
            scale=self.scale,
            causal=self.is_causal,
            dropout=b.rate(self.attention_dropout),
            kv_heads=self.kv_heads,
            window=self.window if is_local else None,
        )
        attended = b.attend(attention, b.kept(q), k, v)
        return b.linear("self_attn.o_proj", self.width, self.attention_bias)(attended)

    def mlp(self, b: Blocks, x: Node) -> Node:
        return feed_forward(
            x,
            gate=b.linear("mlp.gate_proj", self.inner, bias=False),
            up=b.linear("mlp.up_proj", self.inner, bias=False),
            activation=ACTIVATIONS[self.activation](),
            down=b.linear("mlp.down_proj", self.width, bias=False),
        )

    def text_head(self) -> HeadLayout:
        """It reads the last token that is not the padding token, even one that ends each text."""
        named = self.config.given.get("pad_token_id", self.defaults.get("pad_token_id"))
        readout = Readout(("lasttoken",), skipped=None if named is None else self.padding)
        return HeadLayout(readout, 0.0, "score", bias=False)

    def word_head(self) -> HeadLayout:
        config = self.config
        dropout = config.share("classifier_dropout", config.share("hidden_dropout", 0.1))
        return HeadLayout(Readout(), dropout, "score", config.flag("token_classification_bias"))
