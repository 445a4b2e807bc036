"""Gemma 3: a norm on each side of each part, and mostly local attention.

EmbeddingGemma is the same, but attends in both directions.
"""

from __future__ import annotations

from ..._ir.node import Node
from ..config import TEXTS, Config, refuse_options
from .blocks import ACTIVATIONS, Blocks, Step
from .decoder import Decoder
from .rotary import GLOBAL, LOCAL, local_layers, rotary_base


class Gemma3(Decoder, model_type="gemma3_text"):
    title = "Gemma3Text"
    exported_heads = (TEXTS,)
    only = {"attn_logit_softcapping": None}
    defaults = {
        **Decoder.defaults,
        "vocab_size": 262208,
        "hidden_size": 2304,
        "num_hidden_layers": 26,
        "num_attention_heads": 8,
        "num_key_value_heads": 4,
        "head_dim": 256,
        "intermediate_size": 9216,
        "hidden_activation": "gelu_pytorch_tanh",
        "max_position_embeddings": 131072,
        "pad_token_id": 0,
        "query_pre_attn_scalar": 256,
        "rope_theta": 1000000.0,
        "rope_local_base_freq": 10000.0,
        "sliding_window_pattern": 6,
        "use_bidirectional_attention": False,
    }

    def configure(self, config: Config) -> None:
        super().configure(config)
        self.activation = config.choice("hidden_activation", ACTIVATIONS)
        self.scale = config.integer("query_pre_attn_scalar") ** -0.5
        self.base = rotary_base(config, "rope_theta", GLOBAL)
        self.local_base = rotary_base(config, "rope_local_base_freq", LOCAL)
        period = config.integer("sliding_window_pattern")
        self.is_local = local_layers(config, self.depth, lambda number: (number + 1) % period != 0)
        if config.flag("use_bidirectional_attention"):
            refuse_options("config.json", config.given, {"is_causal": False})
            self.is_causal = False
            self.window = config.integer("sliding_window") // 2  # on each side

    def encode(self, b: Blocks) -> Node:
        x = b.embedding("embed_tokens", self.vocabulary, self.width, b.inputs.ids) * self.width**0.5
        for number, layer in enumerate(b.layers("layers", self.depth)):
            normed = self.norm(layer, "input_layernorm")(x)
            attended = self.attention(layer, normed, self.is_local(number))
            x = layer.kept(x) + self.norm(layer, "post_attention_layernorm")(attended)
            transformed = self.mlp(layer, self.norm(layer, "pre_feedforward_layernorm")(x))
            x = x + self.norm(layer, "post_feedforward_layernorm")(transformed)
        return self.norm(b, "norm")(x)

    def norm(self, b: Blocks, name: str) -> Step:
        return b.rms_norm(name, self.epsilon, offset=1)
