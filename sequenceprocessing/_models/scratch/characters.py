"""The character encoder: a vector for each word, from how it is spelled."""

from __future__ import annotations

import functools
import itertools
import unicodedata
from collections import Counter
from typing import Any

import numpy as np

from ... import layers
from ..._bridge.arguments import as_instance
from ..._bridge.arrays import FLOAT32, INT64, Array
from ..._functions.sequence.pooling import Pooling
from ..._functions.structure.rearrange import take
from ..._ir.node import Node
from ..._runtime.graph import Graph
from ..._runtime.program import weights_of
from ..._runtime.weights import Deferred
from ...layers._basic import dropped
from ..network.parts import Fields
from ..settings import Settings
from .extractors import Batch, Embedding, Sentences

MAX_CHARACTERS = 8192
ENDS = 12  # of a longer word, so many characters are read at each end
CHARACTER_WIDTH = 32
KERNEL = 5  # characters that a filter sees

_composed = functools.partial(unicodedata.normalize, "NFC")


def _codes(text: str) -> Array:
    return np.frombuffer(text.encode("utf-32-le", "surrogatepass"), "<u4")


class Characters(Embedding):
    """The maximum of a convolution over a word, once for each distinct word of a batch.

    Row 0 is the unknown character.
    """

    def __init__(self, alphabet: str, settings: Settings) -> None:
        self.alphabet = alphabet
        self.width = settings.embedding_dim
        self.dropout = (settings.dropout or 0) / 4
        rows = {character: row for row, character in enumerate(alphabet, 1)}
        for character, row in list(rows.items()):
            if len(character.swapcase()) == 1:  # stands in for a case that training never saw
                rows.setdefault(character.swapcase(), row)
        codes = _codes("".join(rows))
        self._rows = np.zeros(int(codes.max(initial=0)) + 2, np.int32)  # by code point
        self._rows[codes] = list(rows.values())

    @classmethod
    def of(cls, texts: Sentences, words: list[str], settings: Settings, earlier: Any) -> Characters:
        """The commonest characters. Those seen only once are left to teach the unknown one."""
        counts = Counter(_composed(" ".join(words)))
        common = [character for character, count in counts.most_common() if count > 1]
        alphabet = dict.fromkeys([*(earlier.alphabet if earlier else ""), *common])
        return cls("".join(alphabet)[:MAX_CHARACTERS], settings)

    def fields(self) -> Fields:
        return {"alphabet": list(map(ord, self.alphabet))}

    @classmethod
    def from_fields(cls, fields: Fields, settings: Settings) -> Characters:
        return cls("".join(map(chr, as_instance(fields["alphabet"], "alphabet", list))), settings)

    def least_weights(self) -> int:
        return self.width * CHARACTER_WIDTH

    def inputs(self, batch: Batch, rng: np.random.Generator | None) -> dict[str, Array]:
        places = dict(zip(dict.fromkeys(batch.words), itertools.count()))
        distinct = list(map(_composed, places))
        lengths = list(map(len, distinct))
        if max(lengths, default=0) > 2 * ENDS:
            distinct = [w[:ENDS] + w[-ENDS:] if len(w) > 2 * ENDS else w for w in distinct]
            lengths = list(map(len, distinct))
        return {
            "characters": self._rows.take(_codes("".join(distinct)), mode="clip").astype(INT64),
            "word_lengths": np.array(lengths, INT64),
            "spellings": np.fromiter(map(places.__getitem__, batch.words), INT64, len(batch.words)),
        }

    def build(self, g: Graph) -> Node:
        characters = g.input("characters", ("characters",), dtype="int64")
        lengths = g.input("word_lengths", ("distinct",), dtype="int64")
        spellings = g.input("spellings", ("tokens",), dtype="int64")
        shape = (1 + len(self.alphabet), CHARACTER_WIDTH)
        rng = weights_of(g).rng
        first = Deferred(shape, FLOAT32, lambda: 0.3 * rng.standard_normal(shape, np.float32))
        rows = take(g.parameter("spelling.embedding.weight", first), characters)
        filters = layers.Conv1d(g, "spelling.encoder", CHARACTER_WIDTH, self.width, KERNEL)
        strongest = Pooling("max")(filters(dropped(rows, self.dropout), lengths), lengths)
        vectors: Node = take(strongest, spellings)
        return vectors
