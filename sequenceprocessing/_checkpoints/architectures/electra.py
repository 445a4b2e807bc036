"""ELECTRA: BERT, with embeddings that may be narrower than its layers."""

from __future__ import annotations

from ..._ir.node import Node
from ..config import Config
from .base import HeadLayout
from .bert import Bert
from .blocks import Blocks
from .readout import Dense, Readout


class Electra(Bert, model_type="electra"):
    title = "Electra"
    prefix = "electra."
    defaults = {
        **Bert.defaults,
        "embedding_size": 128,
        "hidden_size": 256,
        "num_attention_heads": 4,
        "intermediate_size": 1024,
    }

    def configure(self, config: Config) -> None:
        super().configure(config)
        self.narrow = config.integer("embedding_size")

    def encode(self, b: Blocks) -> Node:
        x = self.embed(b.within("embeddings"), self.narrow)
        if self.narrow != self.width:
            x = b.linear("embeddings_project", self.width)(x)
        for layer in b.layers(self.names.layers, self.depth):
            x = self.layer(layer, x, [])
        return x

    def text_head(self) -> HeadLayout:
        dense = Dense("classifier.dense", self.width, "GELU")
        return HeadLayout(Readout(("cls",), (dense,)), self.head_dropout, "classifier.out_proj")
