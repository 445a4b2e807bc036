"""The graph behind a model: embeddings, an encoder and a linear layer."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence

import numpy as np

from .. import layers
from .._bridge.arrays import Array
from .._functions.neural.losses import cross_entropy
from .._functions.structure.rearrange import take
from .._ir.node import Node
from .._runtime.graph import Graph
from ..layers._basic import dropped
from .decoding import Decoder
from .features import Vocabulary
from .settings import Settings

RECURRENT = {"rnn": layers.RNN, "gru": layers.GRU, "lstm": layers.LSTM}


class Network:
    """Scores each word, or with `pooled` each sentence. Once trained, it never changes."""

    def __init__(
        self, settings: Settings, vocabulary: Vocabulary, classes: Sequence[str], pooled: bool
    ) -> None:
        self.settings, self.vocabulary, self.classes = settings, vocabulary, list(classes)
        self.decoder = Decoder(() if pooled else classes)
        self.graph = g = Graph(seed=settings.seed)
        rows = g.input("rows", ("tokens", vocabulary.width), dtype="int64")
        lengths = g.input("lengths", ("sentences",), dtype="int64")

        # Features start at zero, so that one which training never saw adds nothing.
        table = g.rng.standard_normal((vocabulary.size, settings.embedding_dim), np.float32)
        table *= 0.3
        table[: 1 + vocabulary.buckets] = 0
        x = take(g.parameter("embedding.weight", table), rows)
        x = x.sum(1) if vocabulary.buckets else x.reshape("tokens", settings.embedding_dim)

        x = self._encode(dropped(x, settings.dropout), lengths)
        if pooled:
            x = layers.Pooling(g, "pool", "max")(x, lengths)
        logits = layers.Linear(g, "output", int(x.shape[1] or 0), len(classes))(
            dropped(x, settings.dropout / 3)
        )
        self.loss = cross_entropy(logits, g.input("labels", logits.shape[:1], dtype="int64"))
        self._program = g.compile(logits)

    def _encode(self, x: Node, lengths: Node) -> Node:
        g, s = self.graph, self.settings
        if s.encoder in RECURRENT:
            encoder = RECURRENT[s.encoder](
                g,
                "encoder",
                s.embedding_dim,
                s.hidden_size,
                s.num_layers,
                dropout=s.dropout / 3,
                bidirectional=True,
            )
            encoded: Node = encoder(x, lengths)
            return encoded
        if s.positions == "sinusoidal":
            x = layers.SinusoidalPositions(g, "positions", s.embedding_dim)(x, lengths)
        for i in range(s.num_layers):
            block = layers.TransformerEncoderLayer(
                g,
                f"encoder.layers.{i}",
                s.embedding_dim,
                s.num_heads,
                s.dim_feedforward,
                s.dropout / 3,
                rotary=s.positions == "rotary",
            )
            x = block(x, lengths)
        return x

    def scores(self, sentences: Sequence[Sequence[str]]) -> Array:
        lengths = np.array([len(words) for words in sentences], np.int64)
        logits: Array = self._program.run(
            {"rows": self.vocabulary.encode(sentences), "lengths": lengths}
        )
        return logits

    def inherit(self, earlier: Network) -> None:
        """Takes the weights of a network whose words and classes come first among this one's."""
        state = self.graph.state_dict()
        for name, array in earlier.graph.state_dict().items():
            state[name][: len(array)] = array
        self.graph.load_state_dict(state)


def check_sizes(settings: Settings, rows: int, classes: int, tensors: Mapping[str, Array]) -> None:
    """Refuses settings that would build a network far larger than their tensors."""
    width = settings.embedding_dim
    inner = (
        max(settings.dim_feedforward, width)
        if settings.encoder == "transformer"
        else settings.hidden_size
    )
    outer = width if settings.encoder == "transformer" else inner
    claims = [(rows, width), (inner, width), (settings.num_layers, inner, outer), (classes, outer)]
    if settings.num_layers > len(tensors) or max(map(math.prod, claims)) > sum(
        a.size for a in tensors.values()
    ):
        raise ValueError("its settings claim more weights than it holds")
