"""What a model reads from words: their rows in the vocabulary, and whatever joins them."""

from __future__ import annotations

import itertools
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ..._bridge.arrays import INT64, Array
from ..._ir.node import Node
from ..._runtime.graph import Graph
from ..network.parts import Featurizer, Fields, Part
from ..settings import Settings

Sentences = Sequence[Sequence[str]]


class Batch(NamedTuple):
    words: list[str]  # of all its sentences
    lengths: Array

    @classmethod
    def of(cls, sentences: Sentences) -> Batch:
        words = list(itertools.chain.from_iterable(sentences))
        return cls(words, np.fromiter(map(len, sentences), INT64, len(sentences)))


def half(embedding_dim: int) -> int:
    """The width of a bag, of word vectors, and of a word's row beside its characters."""
    return (embedding_dim + 1) // 2


class Extractor(Part, ABC):
    @classmethod
    @abstractmethod
    def of(cls, texts: Sentences, words: list[str], settings: Settings, earlier: Any) -> Extractor:
        """From a corpus, and all its words. What an `earlier` one knew keeps its rows."""

    @classmethod
    @abstractmethod
    def from_fields(cls, fields: Fields, settings: Settings) -> Extractor: ...

    @abstractmethod
    def inputs(self, batch: Batch, rng: np.random.Generator | None) -> dict[str, Array]:
        """Its own inputs of the graph. Training gives `rng`, for noise."""


class Embedding(Extractor):
    """An extractor that also turns its inputs into vectors."""

    @abstractmethod
    def build(self, g: Graph) -> Node:
        """Declares inputs and parameters, and gives the vectors."""

    @abstractmethod
    def least_weights(self) -> int:
        """A bound from below on its size, by which a file's claims are checked."""


class Extractors(Featurizer):
    """An example is the sentence itself: extractors work on a whole batch at once."""

    def __init__(self, *extractors: Extractor) -> None:
        self.extractors = extractors
        self.version = max(own.version for own in extractors)

    def fields(self) -> Fields:
        return {
            name: own for extractor in self.extractors for name, own in extractor.fields().items()
        }

    def encode(self, items: Sentences) -> list[Sequence[str]]:
        return list(items)

    def collate(
        self, examples: Sentences, rng: np.random.Generator | None = None
    ) -> dict[str, Array]:
        batch = Batch.of(examples)
        inputs = {"lengths": batch.lengths}
        for extractor in self.extractors:
            inputs.update(extractor.inputs(batch, rng))
        return inputs
