"""BERT: learnt positions, and layers that normalise after each residual."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

from ..._functions.neural.attention import Attention
from ..._ir.node import Node
from ..config import Config
from .base import Architecture, HeadLayout
from .blocks import ACTIVATIONS, Blocks, dropped, feed_forward, head_width, post_norm
from .readout import Dense, Readout


class Names(NamedTuple):
    """Of the tensors of a layer, which BERT's relatives have changed."""

    layers: str = "encoder.layer"
    query: str = "attention.self.query"
    key: str = "attention.self.key"
    value: str = "attention.self.value"
    attended: str = "attention.output.dense"
    attention_norm: str = "attention.output.LayerNorm"
    up: str = "intermediate.dense"
    down: str = "output.dense"
    output_norm: str = "output.LayerNorm"


class Bert(Architecture, model_type="bert"):
    title = "Bert"
    prefix = "bert."
    names = Names()
    types_pairs = True
    only = {"position_embedding_type": "absolute"}
    defaults = {
        "vocab_size": 30522,
        "hidden_size": 768,
        "num_hidden_layers": 12,
        "num_attention_heads": 12,
        "intermediate_size": 3072,
        "hidden_act": "gelu",
        "hidden_dropout_prob": 0.1,
        "attention_probs_dropout_prob": 0.1,
        "max_position_embeddings": 512,
        "type_vocab_size": 2,
        "layer_norm_eps": 1e-12,
        "pad_token_id": 0,
    }

    def configure(self, config: Config) -> None:
        self.read_sizes(config)
        self.positions = self.longest
        self.types = config.integer("type_vocab_size", 0)
        self.padding = config.integer("pad_token_id", 0)
        self.activation = config.choice("hidden_act", ACTIVATIONS)
        self.epsilon = config.real("layer_norm_eps")
        self.dropout = config.share("hidden_dropout_prob")
        self.attention_dropout = config.share("attention_probs_dropout_prob")
        self.head_dropout = config.share("classifier_dropout", self.dropout)
        self.head_width = head_width(self.width, self.heads)

    def encode(self, b: Blocks) -> Node:
        x = self.embed(b.within("embeddings"), self.width)
        tables = self.tables(b)
        for layer in b.layers(self.names.layers, self.depth):
            x = self.layer(layer, x, tables)
        return x

    def embed(self, b: Blocks, width: int) -> Node:
        x = b.embedding("word_embeddings", self.vocabulary, width, b.inputs.ids)
        positions = b.embedding("position_embeddings", self.positions, width, b.positions(x))
        if self.types:
            x = x + b.embedding("token_type_embeddings", self.types, width, b.inputs.types)
        return dropped(b.layer_norm("LayerNorm", self.epsilon)(x + positions), b.rate(self.dropout))

    def tables(self, b: Blocks) -> list[Node]:
        """Of relative positions, for every layer's attention."""
        return []

    def layer(self, b: Blocks, x: Node, tables: list[Node]) -> Node:
        names = self.names
        dropout = b.rate(self.dropout)
        attend = partial(self.attention, b, x, tables)
        x = post_norm(b.kept(x), b.layer_norm(names.attention_norm, self.epsilon), attend, dropout)
        transform = partial(
            feed_forward,
            up=b.linear(names.up, self.inner),
            activation=ACTIVATIONS[self.activation](),
            down=b.linear(names.down, self.width),
        )
        return post_norm(x, b.layer_norm(names.output_norm, self.epsilon), transform, dropout)

    def attention(self, b: Blocks, seen: Node, tables: list[Node], x: Node) -> Node:
        names = self.names
        q = b.linear(names.query, self.width)(x)
        k = b.linear(names.key, self.width)(seen)
        v = b.linear(names.value, self.width)(seen)
        return b.linear(names.attended, self.width)(self.attend(b, q, k, v, tables))

    def attend(self, b: Blocks, q: Node, k: Node, v: Node, tables: list[Node]) -> Node:
        dropout = b.rate(self.attention_dropout)
        attention = Attention(self.heads, dropout=dropout, relative=bool(tables))
        return b.attend(attention, q, k, v, *tables)

    def text_head(self) -> HeadLayout:
        pooler = Dense("pooler.dense", self.width, "Tanh")
        return HeadLayout(Readout(("cls",), (pooler,)), self.head_dropout)

    def kept_layers(self, depth: int) -> Sequence[int]:
        """Evenly spaced from the first to the last, whose output the head already knows."""
        return [place * (self.depth - 1) // max(depth - 1, 1) for place in range(depth)]

    def word_head(self) -> HeadLayout:
        return HeadLayout(Readout(), self.head_dropout)
