"""DeBERTa-v2 and v3: BERT, where attention also weighs each token against its distance."""

from __future__ import annotations

import numpy as np

from ..._bridge.arguments import as_integer
from ..._bridge.arrays import FLOAT32, INT64, Array
from ..._functions.neural.attention import Attention, DisentangledAttention
from ..._ir.node import Node
from ..config import Config
from .base import HeadLayout
from .bert import Bert, Names
from .blocks import ACTIVATIONS, Blocks, dropped
from .readout import CONFIG_ACTIVATIONS, Dense, Readout

MOST_POSITIONS = 1 << 20  # each distance has a cell in a table


def logarithmic(offsets: Array, buckets: int, farthest: int) -> Array:
    """Exact up to half of `buckets`, and then such that `farthest` has the last of them."""
    exact = buckets // 2
    ratios = np.maximum(np.abs(offsets), exact).astype(FLOAT32) / exact  # rounded as in training
    far = np.ceil(np.log(ratios) / np.log(np.float32(farthest / exact)) * (exact - 1)) + exact
    return np.where(np.abs(offsets) <= exact, offsets, np.sign(offsets) * far).astype(INT64)


class Deberta(Bert, model_type="deberta-v2"):
    title = "DebertaV2"
    prefix = "deberta."
    unprefixed = ("classifier.", "pooler.")
    only = {"conv_groups": 1}
    names = Names(
        query="attention.self.query_proj",
        key="attention.self.key_proj",
        value="attention.self.value_proj",
    )
    defaults = {
        **Bert.defaults,
        "vocab_size": 128100,
        "hidden_size": 1536,
        "num_hidden_layers": 24,
        "num_attention_heads": 24,
        "intermediate_size": 6144,
        "type_vocab_size": 0,
        "layer_norm_eps": 1e-7,
        "position_biased_input": True,
        "relative_attention": False,
        "max_relative_positions": -1,
        "position_buckets": -1,
        "share_att_key": False,
        "conv_kernel_size": 0,
        "conv_act": "tanh",
        "pooler_hidden_act": "gelu",
    }

    def configure(self, config: Config) -> None:
        super().configure(config)
        as_integer(self.longest, "config.json: max_position_embeddings", 1, MOST_POSITIONS)
        self.types_pairs = self.types > 0
        self.head_dropout = self.dropout
        self.narrow = config.integer("embedding_size", otherwise=self.width)
        self.is_absolute = config.flag("position_biased_input")

        terms = config.words("pos_att_type", ("p2c", "c2p", "none"))
        self.scale = (self.head_width * len({"c2c", *terms} - {"none"})) ** -0.5
        is_relative = config.flag("relative_attention")
        self.terms = [term for term in ("p2c", "c2p") if is_relative and term in terms]
        self.shares_keys = config.flag("share_att_key")
        self.norms_distances = "layer_norm" in config.words("norm_rel_ebd", ("layer_norm", "none"))
        self.reach = max(config.integer("max_relative_positions", -1), 0) or self.positions
        self.buckets = max(config.integer("position_buckets", -1), 0)
        if self.buckets and not 0 < self.buckets // 2 < self.reach - 1:
            raise ValueError(
                f"config.json: position_buckets={self.buckets} does not suit {self.reach} distances"
            )

        self.kernel = config.integer("conv_kernel_size", 0)
        self.kernel_activation = config.choice("conv_act", ACTIVATIONS)
        if self.kernel and self.kernel % 2 == 0:
            raise ValueError(f"config.json: conv_kernel_size={self.kernel} is not odd")

    def encode(self, b: Blocks) -> Node:
        x = embedded = self.embed(b.within("embeddings"), self.narrow)
        tables = self.tables(b.within("encoder")) if self.terms else []
        for number, layer in enumerate(b.layers(self.names.layers, self.depth)):
            x = self.layer(layer, x, tables)
            if number == 0 and self.kernel:
                x = x + layer.kept(self.convolve(b, embedded))
                x = b.layer_norm("encoder.conv.LayerNorm", self.epsilon)(x)
        return x

    def embed(self, b: Blocks, width: int) -> Node:
        x = b.embedding("word_embeddings", self.vocabulary, width, b.inputs.ids)
        if self.is_absolute:
            x = x + b.embedding("position_embeddings", self.positions, width, b.positions(x))
        if self.types:
            x = x + b.embedding("token_type_embeddings", self.types, width, b.inputs.types)
        if width != self.width:
            x = b.linear("embed_proj", self.width, bias=False)(x)
        return dropped(b.layer_norm("LayerNorm", self.epsilon)(x), b.rate(self.dropout))

    def convolve(self, b: Blocks, x: Node) -> Node:
        x = dropped(b.convolution("encoder.conv.conv", self.kernel)(x), b.rate(self.dropout))
        activated: Node = ACTIVATIONS[self.kernel_activation]()(x)
        return activated

    def tables(self, b: Blocks) -> list[Node]:
        """A vector for each bucket of distances, and the bucket of each query - key."""
        span = self.buckets or self.reach
        vectors = b.parameter("rel_embeddings.weight", 2 * span, self.width)
        if self.norms_distances:
            vectors = b.layer_norm("LayerNorm", self.epsilon)(vectors)
        offsets = np.arange(1 - self.longest, self.longest)
        if self.buckets:
            offsets = logarithmic(offsets, self.buckets, self.reach - 1)
        return [vectors, b.graph.constant(np.clip(offsets + span, 0, 2 * span - 1))]

    def attend(self, b: Blocks, q: Node, k: Node, v: Node, tables: list[Node]) -> Node:
        dropout = b.rate(self.attention_dropout)
        if not tables:
            return b.attend(Attention(self.heads, scale=self.scale, dropout=dropout), q, k, v)
        attention = DisentangledAttention(
            self.heads,
            scale=self.scale,
            dropout=dropout,
            position_queries="p2c" in self.terms,
            position_keys="c2p" in self.terms,
        )
        vectors, buckets = tables
        distances = self.distances(b, dropped(vectors, b.rate(self.dropout)))
        return b.attend(attention, q, k, v, *distances, buckets)

    def distances(self, b: Blocks, vectors: Node) -> list[Node]:
        """Their queries, for "position to content", and their keys, for the reverse."""
        own = {"p2c": "attention.self.pos_query_proj", "c2p": "attention.self.pos_key_proj"}
        names = {"p2c": self.names.query, "c2p": self.names.key} if self.shares_keys else own
        return [b.linear(names[term], self.width)(vectors) for term in self.terms]

    def text_head(self) -> HeadLayout:
        config = self.config
        activation = CONFIG_ACTIVATIONS[config.choice("pooler_hidden_act", CONFIG_ACTIVATIONS)]
        readout = Readout(("cls",), (Dense("pooler.dense", self.width, activation),))
        return HeadLayout(readout, config.share("cls_dropout", self.dropout))
