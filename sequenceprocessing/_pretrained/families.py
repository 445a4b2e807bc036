"""The five families are one encoder. They differ in names, and in a few options."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple


class Names(NamedTuple):
    """The parts of a layer. Each has a weight and a bias under `layer`."""

    layer: str
    query: str
    key: str
    value: str
    attended: str
    attention_norm: str
    up: str
    down: str
    output_norm: str


class Family(NamedTuple):
    title: str  # how the names of its classes start in transformers
    prefix: str  # of the encoder's tensors, in a checkpoint with a head
    names: Names
    defaults: Mapping[str, object]  # of config.json, beside those that all share
    keys: Mapping[str, str]  # its own words in config.json, by BERT's
    pooler: str  # the dense layer between the first token and a text's classifier
    pooler_activation: str
    classifier: str  # of a text; that of tokens is always "classifier"
    has_types: bool = False  # there is a table of token types
    types_pairs: bool = False  # the second text of a pair has its own type
    counts_from_padding: bool = False  # positions start at the padding's id plus 1
    relative: bool = False  # attention adds a learned bias for the distance


_BERT_NAMES = Names(
    layer="encoder.layer",
    query="attention.self.query",
    key="attention.self.key",
    value="attention.self.value",
    attended="attention.output.dense",
    attention_norm="attention.output.LayerNorm",
    up="intermediate.dense",
    down="output.dense",
    output_norm="output.LayerNorm",
)

_BERT = Family(
    title="Bert",
    prefix="bert.",
    names=_BERT_NAMES,
    defaults={},
    keys={},
    pooler="pooler.dense",
    pooler_activation="Tanh",
    classifier="classifier",
    has_types=True,
    types_pairs=True,
)

_DISTILBERT = Family(
    title="DistilBert",
    prefix="distilbert.",
    names=Names(
        layer="transformer.layer",
        query="attention.q_lin",
        key="attention.k_lin",
        value="attention.v_lin",
        attended="attention.out_lin",
        attention_norm="sa_layer_norm",
        up="ffn.lin1",
        down="ffn.lin2",
        output_norm="output_layer_norm",
    ),
    defaults={"num_hidden_layers": 6},
    keys={
        "hidden_size": "dim",
        "num_hidden_layers": "n_layers",
        "num_attention_heads": "n_heads",
        "intermediate_size": "hidden_dim",
        "hidden_act": "activation",
        "hidden_dropout_prob": "dropout",
        "attention_probs_dropout_prob": "attention_dropout",
        "layer_norm_eps": "",  # it is fixed
    },
    pooler="pre_classifier",
    pooler_activation="ReLU",
    classifier="classifier",
)

_ROBERTA = Family(
    title="Roberta",
    prefix="roberta.",
    names=_BERT_NAMES,
    defaults={"vocab_size": 50265, "pad_token_id": 1},
    keys={},
    pooler="classifier.dense",
    pooler_activation="Tanh",
    classifier="classifier.out_proj",
    has_types=True,
    counts_from_padding=True,
)

_MPNET = _ROBERTA._replace(
    title="MPNet",
    prefix="mpnet.",
    names=_BERT_NAMES._replace(
        query="attention.attn.q",
        key="attention.attn.k",
        value="attention.attn.v",
        attended="attention.attn.o",
        attention_norm="attention.LayerNorm",
    ),
    defaults={"vocab_size": 30527, "pad_token_id": 1},
    keys={"pad_token_id": ""},  # it is fixed
    has_types=False,
    relative=True,
)

FAMILIES = {
    "bert": _BERT,
    "distilbert": _DISTILBERT,
    "roberta": _ROBERTA,
    "xlm-roberta": _ROBERTA._replace(title="XLMRoberta", defaults={"pad_token_id": 1}),
    "mpnet": _MPNET,
}
