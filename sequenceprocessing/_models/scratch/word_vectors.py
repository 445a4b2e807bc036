"""Word vectors from a text file of GloVe, fastText or word2vec.

They stay as they are, under a layer that learns to read them. So a word that only the file knows
means what its neighbours in the training data do.
"""

from __future__ import annotations

import itertools
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from ... import layers
from ..._bridge.arguments import as_integer
from ..._bridge.arrays import FLOAT32, INT64, Array
from ..._functions.structure.rearrange import take
from ..._ir.node import Node
from ..._runtime.graph import Graph
from ..._runtime.weights import Deferred
from ..._text.labels import composed
from ..._text.sentences import as_strings
from ..network.parts import Fields
from ..settings import Settings
from .extractors import Batch, Embedding, Sentences, half
from .vocabulary import WordCache, lowered

FIRST_WORDS = 100_000  # of a file, which lists the commonest first, are kept beside the corpus's


def _is_number(text: str) -> bool:
    try:
        float(text)
    except ValueError:
        return False
    return True


def _entries(lines: Iterable[str], path: str) -> Iterator[tuple[int, str, list[str]]]:
    """Each line's number, word and cells. The first vector sets the width."""
    width = 0
    for number, line in enumerate(lines, 1):
        cells = [cell for cell in line.rstrip("\r\n").replace("\t", " ").split(" ") if cell]
        is_header = not width and len(cells) == 2 and all(map(str.isdecimal, cells))
        if not cells or is_header:
            continue
        width = width or len(cells) - 1
        word = cells[:-width]  # a few of GloVe's hold spaces
        if not word or (len(word) > 1 and _is_number(word[-1])):
            expected = f"{width} numbers" if width else "its numbers"
            raise ValueError(
                f"{path}: line {number}: expected a word and {expected}, got {line.strip()!r:.60}"
            )
        yield number, composed(" ".join(word)), cells[-width:]


def read_vectors(path: str, wanted: Collection[str]) -> dict[str, Array]:
    """The file's first words, and any later ones that are `wanted`."""
    vectors: dict[str, Array] = {}
    try:
        with open(path, encoding="utf-8-sig", newline="\n") as file:
            for number, word, cells in _entries(file, path):
                if len(vectors) < FIRST_WORDS or word in wanted:
                    vectors.setdefault(word, _vector(cells, f"{path}: line {number}"))
    except UnicodeDecodeError:
        raise ValueError(
            f"{path}: expected word vectors as text in UTF-8, not a binary or compressed file"
        ) from None
    if not vectors:
        raise ValueError(f"{path}: expected word vectors, got none")
    return vectors


def _vector(cells: list[str], place: str) -> Array:
    try:
        vector = np.array(cells, FLOAT32)
    except ValueError as error:
        raise ValueError(f"{place}: expected numbers after the word; {error}") from None
    if not np.isfinite(vector).all():
        raise ValueError(f"{place}: expected finite numbers")
    return vector


class WordVectors(Embedding):
    """A word is looked up as it is, and then in lower case. Row 0, of zeros, is any other's."""

    def __init__(self, words: Sequence[str], table: Deferred, settings: Settings) -> None:
        self.words = words
        self.table = table
        self.width = half(settings.embedding_dim)
        self._rows = {word: row for row, word in enumerate(words, 1)}
        self._packed = WordCache(self._look_up).__getitem__

    @classmethod
    def of(
        cls, texts: Sentences, words: list[str], settings: Settings, earlier: Any
    ) -> WordVectors:
        """The vectors are scaled together, so units do not matter."""
        if isinstance(earlier, cls):
            return earlier
        path = str(settings.word_vectors)
        given = set(map(composed, set(words)))
        wanted = given | {lowered(word, ()) for word in given}
        vectors = read_vectors(path, wanted)
        if wanted.isdisjoint(vectors):
            raise ValueError(f"{path}: it has a vector for none of the corpus's words")
        zeros = np.zeros_like(next(iter(vectors.values())))
        table = np.stack(list(itertools.chain([zeros], vectors.values())))
        table /= np.sqrt(np.square(table[1:]).mean(dtype=np.float64)) or 1
        return cls(list(vectors), Deferred(table.shape, FLOAT32, table.copy), settings)

    def fields(self) -> Fields:
        return {"word_vectors": {"words": self.words, "width": self.table.shape[1]}}

    @classmethod
    def from_fields(cls, fields: Fields, settings: Settings) -> WordVectors:
        """The caller loads the table."""
        own = fields["word_vectors"]
        words = as_strings(own["words"], "words")
        shape = (1 + len(words), as_integer(own["width"], "width", 1))
        return cls(words, Deferred(shape, FLOAT32, lambda: np.zeros(shape, FLOAT32)), settings)

    def least_weights(self) -> int:
        return (len(self.words) + self.width) * self.table.shape[1]

    def _look_up(self, word: str) -> bytes:
        word = composed(word)
        row = self._rows.get(word) or self._rows.get(lowered(word, self._rows), 0)
        return np.int64(row).tobytes()

    def inputs(self, batch: Batch, rng: np.random.Generator | None) -> dict[str, Array]:
        return {"vector_rows": np.frombuffer(b"".join(map(self._packed, batch.words)), INT64)}

    def build(self, g: Graph) -> Node:
        rows = g.input("vector_rows", ("tokens",), dtype="int64")
        table = g.parameter("word_vectors.weight", self.table)
        g.freeze(table)
        linear = layers.Linear(g, "word_vectors.projection", self.table.shape[1], self.width)
        return linear(take(table, rows))
