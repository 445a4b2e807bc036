"""Nomic BERT: BERT, with rotary positions, gated layers and no biases."""

from __future__ import annotations

from functools import partial
from typing import Any

from ..._bridge.arguments import as_choice
from ..._functions.neural.attention import Attention
from ..._ir.node import Node
from ..config import Config
from .bert import Bert
from .blocks import ACTIVATIONS, Blocks, dropped, feed_forward, post_norm
from .rotary import rotary_base

# Nomic's own code took its settings under GPT-2's names.
_KEYS = {
    "n_embd": "hidden_size",
    "n_layer": "num_hidden_layers",
    "n_head": "num_attention_heads",
    "n_inner": "intermediate_size",
    "n_positions": "max_position_embeddings",
    "layer_norm_epsilon": "layer_norm_eps",
    "resid_pdrop": "hidden_dropout_prob",
    "attn_pdrop": "attention_probs_dropout_prob",
    "rotary_emb_base": "rope_theta",
}
_GATES = {"swiglu": "silu", "geglu": "gelu"}


def _for_transformers(given: dict[str, Any]) -> dict[str, Any]:
    """The config as transformers reads it, with no need of the code that `auto_map` names."""
    config = {new: given[old] for old, new in _KEYS.items() if given.get(old) is not None} | given
    if (gate := given.get("activation_function")) is not None:
        as_choice(gate, "config.json: activation_function", _GATES)
        config.setdefault("hidden_act", _GATES[gate])
    if (given.get("auto_map") or {}).get("AutoModel", "").endswith(".NomicBertModel"):
        del config["auto_map"]
    if "n_embd" in given:  # past its trained length, that code may scale the positions
        lengths = Config(config, {"max_trained_positions": 2048, "max_position_embeddings": 2048})
        keys = ("max_trained_positions", "max_position_embeddings")
        config["max_position_embeddings"] = min(map(lengths.integer, keys))
    return config


class NomicBert(Bert, model_type="nomic_bert"):
    title = "NomicBert"
    prefix = "nomic_bert."
    depth_keys = ("num_hidden_layers", "n_layer")
    only = {
        **dict.fromkeys(("qkv_proj_bias", "mlp_fc1_bias", "mlp_fc2_bias"), False),
        **dict.fromkeys(("prenorm", "parallel_block", "use_rms_norm", "norm_mlp", "causal"), False),
        **dict.fromkeys(("rotary_emb_interleaved", "rotary_head_dim"), False),
        "rotary_emb_fraction": 1,
        "rotary_emb_scale_base": None,
        "scale_attn_weights": True,
        "scale_attn_by_inverse_layer_idx": False,
        "moe_every_n_layers": 0,
    }
    defaults = {
        **Bert.defaults,
        "vocab_size": 30528,
        "hidden_act": "silu",
        "hidden_dropout_prob": 0.0,
        "attention_probs_dropout_prob": 0.0,
        "max_position_embeddings": 2048,
        "rope_theta": 1000.0,
    }

    def __init__(self, given: dict[str, Any]) -> None:
        super().__init__(_for_transformers(given))

    def configure(self, config: Config) -> None:
        super().configure(config)
        self.head_width = config.integer("head_dim", 2, otherwise=self.head_width)
        self.base = rotary_base(config, "rope_theta")

    def encode(self, b: Blocks) -> Node:
        tables = b.within("embeddings")
        x = tables.embedding("word_embeddings", self.vocabulary, self.width, b.inputs.ids)
        if self.types:
            x = x + tables.embedding(
                "token_type_embeddings", self.types, self.width, b.inputs.types
            )
        x = dropped(b.layer_norm("emb_ln", self.epsilon)(x), b.rate(self.dropout))
        for layer in b.layers("encoder.layers", self.depth):
            x = self.layer(layer, x, [])
        return x

    def layer(self, b: Blocks, x: Node, tables: list[Node]) -> Node:
        dropout = b.rate(self.dropout)
        rotate = b.rotary(self.head_width, self.base)
        q, k, v = b.fused("attn.Wqkv", 3, self.heads * self.head_width, bias=False)(x)
        attention = Attention(self.heads, dropout=b.rate(self.attention_dropout))
        attended = b.attend(attention, b.kept(rotate(q)), rotate(k), v)
        attended = b.linear("attn.out_proj", self.width, bias=False)(attended)
        x = b.layer_norm("norm1", self.epsilon)(b.kept(x) + dropped(attended, dropout))
        transform = partial(
            feed_forward,
            up=b.linear("mlp.fc11", self.inner, bias=False),
            gate=b.linear("mlp.fc12", self.inner, bias=False),
            activation=ACTIVATIONS[self.activation](),
            down=b.linear("mlp.fc2", self.width, bias=False),
        )
        return post_norm(x, b.layer_norm("norm2", self.epsilon), transform, dropout)
