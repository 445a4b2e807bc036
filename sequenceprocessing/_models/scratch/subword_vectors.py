"""Vectors for any word, from a checkpoint's tokenizer and a row for each of its subwords.

As with word vectors, the rows stay as they are, under a layer that learns to read them.
"""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from ... import layers
from ..._bridge.arguments import as_integer
from ..._bridge.arrays import FLOAT32, INT64, Array
from ..._checkpoints.checkpoint import read_checkpoint
from ..._checkpoints.cutting import Tokenizer
from ..._checkpoints.tokenizer import parse_tokenizer
from ..._checkpoints.tokenizer_classes import lacks_prefix_space
from ..._functions.sequence.pooling import Pooling
from ..._functions.structure.rearrange import take
from ..._ir.node import Node
from ..._runtime.graph import Graph
from ..._runtime.weights import Deferred
from ..._text.labels import composed
from ..network.parts import Fields
from ..settings import Settings
from .extractors import Batch, Embedding, Sentences, half
from .vocabulary import WordCache

COLUMNS = 128  # of a table, that are kept
LONGEST = 64  # characters of a word that are read
ROWS_AT_ONCE = 4096


def principal_columns(table: Array, count: int) -> Array:
    """The rows along the `count` directions in which they vary most, with cells of about ±1."""
    centre = table.mean(0, dtype=np.float64)
    blocks = np.split(table, range(ROWS_AT_ONCE, len(table), ROWS_AT_ONCE))
    scatter = sum((own - centre).T @ (own - centre) for own in blocks)
    variances, directions = np.linalg.eigh(scatter / len(table))
    kept = directions[:, ::-1][:, :count] / (np.sqrt(variances[-count:].mean()) or 1)
    return np.concatenate([((own - centre) @ kept).astype(FLOAT32) for own in blocks])


class SubwordVectors(Embedding):
    """The mean of a word's rows, once for each distinct word of a batch."""

    version = 3

    def __init__(self, tokenizer: Tokenizer, table: Deferred, settings: Settings) -> None:
        self.tokenizer = tokenizer
        self.table = table
        self.width = half(settings.embedding_dim)
        self._space = " " if lacks_prefix_space(tokenizer) else ""
        self._packed = WordCache(self._look_up).__getitem__

    @classmethod
    def of(
        cls, texts: Sentences, words: list[str], settings: Settings, earlier: Any
    ) -> SubwordVectors:
        if isinstance(earlier, cls):
            return earlier
        with read_checkpoint(str(settings.subword_vectors), None) as (description, tensors):
            if (name := description.architecture.table) not in tensors:
                raise ValueError(f"the tensor {name!r} is missing")
            return cls.from_tables(description.tokenizer, [tensors[name].fetch()], settings)

    @classmethod
    def from_tables(
        cls, tokenizer: Tokenizer, tables: Sequence[Array], settings: Settings
    ) -> SubwordVectors:
        """The chief columns of each, side by side, for the tokens that all have a row for."""
        if not all(np.isfinite(own).all() for own in tables):
            raise ValueError("the table of subwords: expected finite numbers")
        rows = min(map(len, tables))
        kept = np.hstack([principal_columns(own[:rows], COLUMNS) for own in tables])
        return cls(tokenizer, Deferred(kept.shape, FLOAT32, kept.copy), settings)

    def fields(self) -> Fields:
        rows, width = self.table.shape
        own = {"tokenizer": self.tokenizer.to_str(), "rows": rows, "width": width}
        return {"subword_vectors": own}

    @classmethod
    def from_fields(cls, fields: Fields, settings: Settings) -> SubwordVectors:
        """The caller loads the table."""
        own = fields["subword_vectors"]
        shape = (as_integer(own["rows"], "rows", 1), as_integer(own["width"], "width", 1))
        table = Deferred(shape, FLOAT32, lambda: np.zeros(shape, FLOAT32))
        return cls(parse_tokenizer(own["tokenizer"]), table, settings)

    def least_weights(self) -> int:
        return (self.table.shape[0] + self.width) * self.table.shape[1]

    def _look_up(self, word: str) -> bytes:
        """A model from scratch takes any string, but a tokenizer refuses a lone surrogate."""
        text = composed(word[:LONGEST]).encode(errors="replace").decode()
        ids = self.tokenizer.encode(self._space + text, add_special_tokens=False).ids
        return np.array([own for own in ids if own < self.table.shape[0]], INT64).tobytes()

    def inputs(self, batch: Batch, rng: np.random.Generator | None) -> dict[str, Array]:
        places = dict(zip(dict.fromkeys(batch.words), itertools.count()))
        packed = list(map(self._packed, places))
        count = len(batch.words)
        return {
            "subwords": np.frombuffer(b"".join(packed), INT64),
            "subword_lengths": np.fromiter(map(len, packed), INT64, len(packed)) // INT64.itemsize,
            "subword_places": np.fromiter(map(places.__getitem__, batch.words), INT64, count),
        }

    def build(self, g: Graph) -> Node:
        rows = g.input("subwords", ("subwords",), dtype="int64")
        lengths = g.input("subword_lengths", ("distinct",), dtype="int64")
        places = g.input("subword_places", ("tokens",), dtype="int64")
        table = g.parameter("subword_vectors.weight", self.table)
        g.freeze(table)
        linear = layers.Linear(g, "subword_vectors.projection", self.table.shape[1], self.width)
        vectors: Node = take(linear(Pooling("mean")(take(table, rows), lengths)), places)
        return vectors
