"""Qwen3: causal layers that normalise first. Its last token has seen the whole text."""

from __future__ import annotations

from ..._ir.node import Node
from ..config import Config
from .blocks import ACTIVATIONS, Blocks
from .decoder import Decoder
from .rotary import GLOBAL, LOCAL, local_layers, rotary_base


class Qwen3(Decoder, model_type="qwen3"):
    title = "Qwen3"
    wraps_texts = False
    only = {"use_bidirectional_attention": False}
    defaults = {
        **Decoder.defaults,
        "vocab_size": 151936,
        "hidden_size": 4096,
        "num_hidden_layers": 32,
        "num_attention_heads": 32,
        "head_dim": 128,
        "intermediate_size": 22016,
        "hidden_act": "silu",
        "max_position_embeddings": 32768,
        "rope_theta": 10000.0,
        "use_sliding_window": False,
        "max_window_layers": 28,
    }

    def configure(self, config: Config) -> None:
        super().configure(config)
        self.activation = config.choice("hidden_act", ACTIVATIONS)
        self.scale = self.head_width**-0.5
        self.base = rotary_base(config, "rope_theta", GLOBAL)
        self.local_base = rotary_base(config, "rope_theta", LOCAL)
        slides = config.flag("use_sliding_window") and config.given.get("sliding_window", True)
        first = config.integer("max_window_layers", 0) if slides else self.depth
        self.is_local = local_layers(config, self.depth, lambda number: number >= first)

    def encode(self, b: Blocks) -> Node:
        x = b.embedding("embed_tokens", self.vocabulary, self.width, b.inputs.ids)
        for number, layer in enumerate(b.layers("layers", self.depth)):
            normed = self.norm(layer, "input_layernorm")(x)
            x = layer.kept(x) + self.attention(layer, normed, self.is_local(number))
            x = x + self.mlp(layer, self.norm(layer, "post_attention_layernorm")(x))
        return self.norm(b, "norm")(x)
