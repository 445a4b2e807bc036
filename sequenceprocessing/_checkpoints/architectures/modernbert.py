"""ModernBERT: rotary positions, gated layers that normalise first, and mostly local attention."""

from __future__ import annotations

from ..._functions.neural.attention import Attention
from ..._ir.node import Node
from ..config import Config
from .base import Architecture, HeadLayout
from .blocks import ACTIVATIONS, Blocks, Step, dropped, head_width
from .readout import CONFIG_ACTIVATIONS, Dense, LayerNorm, Readout
from .rotary import GLOBAL, LOCAL, local_layers, rotary_base


class ModernBert(Architecture, model_type="modernbert"):
    title = "ModernBert"
    prefix = "model."
    unprefixed = ("classifier.", "head.")
    table = "embeddings.tok_embeddings.weight"
    only = {"is_causal": False, "causal_mask": False}
    defaults = {
        "vocab_size": 50368,
        "hidden_size": 768,
        "num_hidden_layers": 22,
        "num_attention_heads": 12,
        "intermediate_size": 1152,
        "hidden_activation": "gelu",
        "max_position_embeddings": 8192,
        "pad_token_id": 50283,
        "norm_eps": 1e-5,
        "global_attn_every_n_layers": 3,
        "local_attention": 128,
        "global_rope_theta": 160000.0,
        "local_rope_theta": 10000.0,
        "classifier_pooling": "cls",
        "classifier_activation": "gelu",
        **{f"{part}_bias": False for part in ("norm", "attention", "mlp", "classifier")},
        **{f"{part}_dropout": 0.0 for part in ("embedding", "attention", "mlp", "classifier")},
    }

    def configure(self, config: Config) -> None:
        self.read_sizes(config)
        self.head_width = head_width(self.width, self.heads)
        self.padding = config.integer("pad_token_id", 0)
        self.activation = config.choice("hidden_activation", ACTIVATIONS)
        self.epsilon = config.real("norm_eps")
        self.norm_bias = config.flag("norm_bias")
        self.attention_bias = config.flag("attention_bias")
        self.mlp_bias = config.flag("mlp_bias")
        self.embedding_dropout = config.share("embedding_dropout")
        self.attention_dropout = config.share("attention_dropout")
        self.mlp_dropout = config.share("mlp_dropout")

        period = config.integer("global_attn_every_n_layers")
        self.is_local = local_layers(config, self.depth, lambda number: number % period != 0)
        self.window = config.integer("local_attention") // 2  # on each side
        self.base = rotary_base(config, "global_rope_theta", GLOBAL)
        shares_base = config.given.get("local_rope_theta", ...) is None  # null, and not missing
        local_key = "global_rope_theta" if shares_base else "local_rope_theta"
        self.local_base = rotary_base(config, local_key, LOCAL)

    def encode(self, b: Blocks) -> Node:
        x = b.embedding("embeddings.tok_embeddings", self.vocabulary, self.width, b.inputs.ids)
        x = dropped(self.norm(b, "embeddings.norm")(x), b.rate(self.embedding_dropout))
        for number, layer in enumerate(b.layers("layers", self.depth)):
            normed = self.norm(layer, "attn_norm")(x) if number else x
            x = layer.kept(x) + self.attention(layer, normed, self.is_local(number))
            x = x + self.mlp(layer, self.norm(layer, "mlp_norm")(x))
        return self.norm(b, "final_norm")(x)

    def norm(self, b: Blocks, name: str) -> Step:
        return b.layer_norm(name, self.epsilon, self.norm_bias)

    def attention(self, b: Blocks, x: Node, is_local: bool) -> Node:
        dropout = b.rate(self.attention_dropout)
        attention = Attention(self.heads, dropout=dropout, window=self.window if is_local else None)
        rotate = b.rotary(self.head_width, self.local_base if is_local else self.base)
        q, k, v = b.fused("attn.Wqkv", 3, self.width, self.attention_bias)(x)
        attended = b.attend(attention, b.kept(rotate(q)), rotate(k), v)
        return dropped(b.linear("attn.Wo", self.width, self.attention_bias)(attended), dropout)

    def mlp(self, b: Blocks, x: Node) -> Node:
        gate, up = b.fused("mlp.Wi", 2, self.inner, self.mlp_bias)(x)
        inner = dropped(ACTIVATIONS[self.activation]()(gate) * up, b.rate(self.mlp_dropout))
        return b.linear("mlp.Wo", self.width, self.mlp_bias)(inner)

    def text_head(self) -> HeadLayout:
        return self._head(self.config.choice("classifier_pooling", ("cls", "mean")))

    def word_head(self) -> HeadLayout:
        return self._head()

    def _head(self, *poolings: str) -> HeadLayout:
        """Its steps are also those before the guess at a masked word."""
        config = self.config
        activation = CONFIG_ACTIVATIONS[config.choice("classifier_activation", CONFIG_ACTIVATIONS)]
        dense = Dense("head.dense", self.width, activation, config.flag("classifier_bias"))
        readout = Readout(poolings, (dense, LayerNorm("head.norm", self.epsilon, self.norm_bias)))
        return HeadLayout(readout, config.share("classifier_dropout"), is_pretrained=True)
