"""Encoders that are trained from scratch: embeddings, under recurrent or attention layers."""

from __future__ import annotations

import functools
import math
from abc import abstractmethod
from collections.abc import Sequence

import numpy as np

from ... import layers
from ..._bridge.arrays import FLOAT32, Array
from ..._functions.sequence.pooling import Pooling
from ..._functions.structure.rearrange import take
from ..._ir.node import Node
from ..._runtime.graph import Graph
from ..._runtime.weights import Deferred
from ...layers._basic import dropped
from ..network.parts import Encoder
from ..settings import Settings
from .extractors import Embedding, Extractor, half
from .vocabulary import Vocabulary

PHRASE = 3  # words that a filter sees


class OfWords(Encoder):
    """A vector for each word, from what its `extractors` read."""

    extractors: Sequence[Extractor]
    depth = 1

    @abstractmethod
    def least_weights(self, classes: int) -> int:
        """A bound from below on a model's size, by which a file's claims are checked."""


class WordEncoder(OfWords):
    """Sums each word's rows of one table, joins on what `embeddings` give, and adds the context."""

    def __init__(
        self, settings: Settings, vocabulary: Vocabulary, embeddings: Sequence[Embedding] = ()
    ) -> None:
        self.settings = settings
        self.vocabulary = vocabulary
        self.embeddings = embeddings
        self.extractors = [vocabulary, *embeddings]
        self.table_width = settings.embedding_dim
        if settings.features == "characters":
            self.table_width = half(settings.embedding_dim)
        self.depth = settings.num_layers or 1
        self.hidden_size = settings.hidden_size or 1
        self.dropout = settings.dropout or 0.0

    def build(self, g: Graph) -> tuple[Node, Node]:
        vocabulary = self.vocabulary
        width = self.table_width
        rows = g.input("rows", ("tokens", vocabulary.width), dtype="int64")
        lengths = g.input("lengths", ("sentences",), dtype="int64")

        draw = functools.partial(self._first_rows, g.rng)
        table = Deferred((vocabulary.size, width), FLOAT32, lambda: draw(0, vocabulary.size), draw)
        x = take(g.parameter("embedding.weight", table), rows)
        x = x.sum(1) if vocabulary.buckets else x.reshape("tokens", width)
        if self.embeddings:
            x = g.concat_edges([x, *(embedding.build(g) for embedding in self.embeddings)], 1)
        return self.in_context(g, dropped(x, self.dropout), lengths), lengths

    def _first_rows(self, rng: np.random.Generator, start: int, stop: int) -> Array:
        """Features start at zero, so that one which training never saw adds nothing."""
        rows = rng.standard_normal((stop - start, self.table_width), np.float32)
        rows *= 0.3
        rows[: max(1 + self.vocabulary.buckets - start, 0)] = 0
        return rows

    @abstractmethod
    def in_context(self, g: Graph, x: Node, lengths: Node) -> Node: ...

    @abstractmethod
    def least_widths(self) -> tuple[int, int]:
        """Bounds from below on the widths inside a layer and after it."""

    def least_weights(self, classes: int) -> int:
        width = self.settings.embedding_dim
        inner, outer = self.least_widths()
        shapes = [
            (self.vocabulary.size, self.table_width),
            (inner, width),
            (self.depth, inner, outer),
            (classes, outer),
        ]
        return max(map(math.prod, shapes)) + sum(own.least_weights() for own in self.embeddings)


class RecurrentEncoder(WordEncoder):
    @property
    def run_tokens(self) -> int:
        """All but the recurrence is done once for each distinct word of a batch."""
        return 8192

    def in_context(self, g: Graph, x: Node, lengths: Node) -> Node:
        settings = self.settings
        kind = {"rnn": layers.RNN, "gru": layers.GRU, "lstm": layers.LSTM}[settings.encoder]
        encoder = kind(
            g,
            "encoder",
            int(x.shape[1] or 0),
            self.hidden_size,
            self.depth,
            dropout=self.dropout / 3,
            bidirectional=True,
        )
        encoded: Node = encoder(x, lengths)
        return encoded

    def least_widths(self) -> tuple[int, int]:
        return self.hidden_size, self.hidden_size


class TransformerEncoder(WordEncoder):
    def in_context(self, g: Graph, x: Node, lengths: Node) -> Node:
        settings = self.settings
        if self.embeddings:
            x = layers.Linear(g, "projection", int(x.shape[1] or 0), settings.embedding_dim)(x)
        if settings.positions == "sinusoidal":
            x = layers.SinusoidalPositions(g, "positions", settings.embedding_dim)(x, lengths)
        for i in range(self.depth):
            block = layers.TransformerEncoderLayer(
                g,
                f"encoder.layers.{i}",
                settings.embedding_dim,
                settings.num_heads,
                settings.dim_feedforward,
                self.dropout / 3,
                rotary=settings.positions == "rotary",
            )
            x = block(x, lengths)
        return x

    def least_widths(self) -> tuple[int, int]:
        width = self.settings.embedding_dim
        return max(self.settings.dim_feedforward, width), width


class Phrases(OfWords):
    """Filters over each word and its neighbours: the cheapest way to read vectors in order."""

    def __init__(self, settings: Settings, vectors: Embedding) -> None:
        self.vectors = vectors
        self.extractors = [vectors]
        self.width = settings.hidden_size or 1
        self.dropout = (settings.dropout or 0) / 3

    def build(self, g: Graph) -> tuple[Node, Node]:
        lengths = g.input("lengths", ("sentences",), dtype="int64")
        x = dropped(self.vectors.build(g), self.dropout)
        filters = layers.Conv1d(g, "phrases", int(x.shape[1] or 0), self.width, PHRASE)
        return filters(x, lengths), lengths

    def least_weights(self, classes: int) -> int:
        return self.vectors.least_weights() + self.width * classes


class BagEncoder(Encoder):
    """One vector for each text: the pooled vectors of `words`, if any, and then the bag's."""

    def __init__(self, bag: Embedding, words: OfWords | None) -> None:
        self.bag = bag
        self.words = words

    @property
    def run_tokens(self) -> int:
        """Beside filters a batch is so quick that Python's work for each would show."""
        return 4096 if isinstance(self.words, Phrases) else super().run_tokens

    def build(self, g: Graph) -> tuple[Node, Node]:
        if self.words is None:
            lengths = g.input("lengths", ("sentences",), dtype="int64")
            return self.bag.build(g), lengths * 0 + 1
        vectors, lengths = self.words.build(g)
        pooled = Pooling("max")(vectors, lengths)
        return g.concat_edges([pooled, self.bag.build(g)], 1), lengths * 0 + 1


BY_NAME: dict[str, type[WordEncoder]] = {
    "rnn": RecurrentEncoder,
    "gru": RecurrentEncoder,
    "lstm": RecurrentEncoder,
    "transformer": TransformerEncoder,
}
