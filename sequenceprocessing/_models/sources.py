"""What a model reads from words, beside or in place of their rows in the vocabulary."""

from __future__ import annotations

import itertools
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .._bridge.arrays import INT64, Array
from .._ir.node import Node
from .._runtime.graph import Graph
from .parts import Featurizer, Fields, Part

Sentences = Sequence[Sequence[str]]


class Batch(NamedTuple):
    words: list[str]  # of all its sentences
    lengths: Array

    @classmethod
    def of(cls, sentences: Sentences) -> Batch:
        words = list(itertools.chain.from_iterable(sentences))
        return cls(words, np.fromiter(map(len, sentences), INT64, len(sentences)))


class Reader(Part, ABC):
    @abstractmethod
    def inputs(self, batch: Batch, rng: np.random.Generator | None) -> dict[str, Array]:
        """Its own inputs of the graph. Training gives `rng`, for noise."""


class Source(Reader):
    """A reader that also turns its inputs into vectors."""

    @abstractmethod
    def build(self, g: Graph) -> Node:
        """Declares inputs and parameters, and gives the vectors."""

    @abstractmethod
    def least_weights(self) -> int:
        """A bound from below on its size, by which a file's claims are checked."""


class Readers(Featurizer):
    """An example is the sentence itself: readers work on a whole batch at once."""

    def __init__(self, *readers: Reader) -> None:
        self.readers = readers

    def fields(self) -> Fields:
        return {name: own for reader in self.readers for name, own in reader.fields().items()}

    def encode(self, items: Sentences) -> list[Sequence[str]]:
        return list(items)

    def collate(
        self, examples: Sentences, rng: np.random.Generator | None = None
    ) -> dict[str, Array]:
        batch = Batch.of(examples)
        inputs = {"lengths": batch.lengths}
        for reader in self.readers:
            inputs.update(reader.inputs(batch, rng))
        return inputs
