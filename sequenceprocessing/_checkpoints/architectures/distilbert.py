"""DistilBERT: BERT under other names, with no token types."""

from __future__ import annotations

from ..config import Config
from .base import HeadLayout
from .bert import Bert, Names
from .readout import Dense, Readout

_KEYS = {
    "hidden_size": "dim",
    "num_hidden_layers": "n_layers",
    "num_attention_heads": "n_heads",
    "intermediate_size": "hidden_dim",
    "hidden_act": "activation",
    "hidden_dropout_prob": "dropout",
    "attention_probs_dropout_prob": "attention_dropout",
}


class DistilBert(Bert, model_type="distilbert"):
    title = "DistilBert"
    prefix = "distilbert."
    unprefixed = ("classifier.", "pre_classifier.")
    types_pairs = False
    depth_keys = ("n_layers",)
    defaults = {**Bert.defaults, "num_hidden_layers": 6}
    names = Names(
        layers="transformer.layer",
        query="attention.q_lin",
        key="attention.k_lin",
        value="attention.v_lin",
        attended="attention.out_lin",
        attention_norm="sa_layer_norm",
        up="ffn.lin1",
        down="ffn.lin2",
        output_norm="output_layer_norm",
    )

    def configure(self, config: Config) -> None:
        super().configure(Config(config.given, self.defaults, _KEYS))
        self.head_dropout = self.dropout
        self.text_dropout = config.share("seq_classif_dropout", 0.2)
        self.types = 0
        self.epsilon = 1e-12

    def text_head(self) -> HeadLayout:
        dense = Dense("pre_classifier", self.width, "ReLU")
        return HeadLayout(Readout(("cls",), (dense,)), self.text_dropout)
