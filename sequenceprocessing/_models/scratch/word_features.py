"""What the user knows about each word: a part of speech, say, or whether a gazetteer lists it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from ..._bridge.arguments import as_instance
from ..._bridge.arrays import FLOAT32, INT64, Array
from ..._functions.structure.rearrange import take
from ..._ir.node import Node
from ..._runtime.graph import Graph
from ..._runtime.program import weights_of
from ..._runtime.weights import Deferred
from ..._text.sentences import as_strings
from ..network.parts import Fields
from ..settings import Settings
from .extractors import Batch, Embedding, Sentences

WIDTH = 32
MAX_VALUES = 50_000  # of one feature


def _columns(words: Sequence[str], count: int) -> list[tuple[str, ...]]:
    rows = [getattr(word, "features", ()) for word in words]
    if set(map(len, rows)) - {count}:
        word, row = next((word, row) for word, row in zip(words, rows) if len(row) != count)
        raise ValueError(
            f"expected each word in a tuple with {count} feature{'s' * (count != 1)}, "
            f"as in training, got {str(word)!r:.40} with {len(row)}"
        )
    return list(zip(*rows))


class WordFeatures(Embedding):
    """Each feature has a table, with a row for each of its `values` after one for any other."""

    def __init__(self, values: Sequence[Sequence[str]]) -> None:
        self.values = values
        self._rows = [{value: row for row, value in enumerate(own, 1)} for own in values]

    @classmethod
    def of(
        cls, texts: Sentences, words: list[str], settings: Settings, earlier: Any
    ) -> WordFeatures:
        """The commonest values."""
        count = max(len(getattr(word, "features", ())) for word in words)
        known = earlier.values if earlier else [[]] * count
        values = []
        for before, column in zip(known, _columns(words, len(known))):
            commonest = (value for value, _ in Counter(column).most_common())
            values.append(list(dict.fromkeys([*before, *commonest]))[:MAX_VALUES])
        if not values:
            raise ValueError("expected a feature after the word in each tuple, got none")
        return cls(values)

    def fields(self) -> Fields:
        return {"word_features": self.values}

    @classmethod
    def from_fields(cls, fields: Fields, settings: Settings) -> WordFeatures:
        values = as_instance(fields["word_features"], "word_features", list)
        return cls([as_strings(own, "word_features") for own in values])

    def least_weights(self) -> int:
        return WIDTH * sum(1 + len(own) for own in self.values)

    def inputs(self, batch: Batch, rng: np.random.Generator | None) -> dict[str, Array]:
        found = np.zeros((len(batch.words), len(self.values)), INT64)
        for place, column in enumerate(_columns(batch.words, len(self.values))):
            rows = self._rows[place]
            found[:, place] = [rows.get(value, 0) for value in column]
        return {"word_features": found}

    def build(self, g: Graph) -> Node:
        rows = g.input("word_features", ("tokens", len(self.values)), dtype="int64")
        vectors = []
        for place, own in enumerate(self.values):
            shape = (1 + len(own), WIDTH)
            first = Deferred(shape, FLOAT32, partial(_first_rows, weights_of(g).rng, shape))
            table = g.parameter(f"word_features.{place}.weight", first)
            vectors.append(take(table, rows[:, place]))
        total: Node = sum(vectors[1:], vectors[0])
        return total


def _first_rows(rng: np.random.Generator, shape: tuple[int, int]) -> Array:
    """A value that training never saw adds nothing."""
    rows = 0.3 * rng.standard_normal(shape, np.float32)
    rows[0] = 0
    return rows
