"""A bag of n-grams: a text's words, its pairs of words, and the pieces of its words.

A model's file knows an n-gram by its hash, and so relies on every detail of the hashing.
"""

from __future__ import annotations

import unicodedata
import zlib
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from ..._bridge.arguments import as_instance, as_integer
from ..._bridge.arrays import FLOAT32, INT64, Array
from ..._functions.sequence.pooling import Pooling
from ..._functions.structure.rearrange import take
from ..._ir.node import Node
from ..._runtime.graph import Graph
from ..._runtime.weights import Deferred
from ..network.parts import Fields
from ..settings import Settings
from .extractors import Batch, Embedding, Sentences, half
from .vocabulary import WordCache

MAX_NGRAMS = 1 << 15
PIECES = (2, 3, 4, 5)  # in characters, with a space at each end of the word
LONGEST = 40  # characters of a word that are cut into pieces
HIDDEN = 0.6  # times `dropout`, is the share of a text's n-grams that a step of training hides
TEXTS_AT_ONCE = 4096
# A key is a hash in 31 bits, and above it a bit that is set for a piece of a word.
PIECE = 1 << 31
KEY_BITS = 32


def _hash(text: str) -> int:
    return zlib.crc32(text.encode(errors="surrogatepass")) % PIECE


def _keys_of_word(word: str, pieces: bool) -> bytes:
    """The word's own key comes first. Turkish's four letters i are one."""
    lower = unicodedata.normalize("NFC", word).replace("İ", "i").lower().replace("ı", "i")
    keys = [_hash(lower)]
    if pieces:
        padded = f" {lower[:LONGEST]} "
        keys += [
            PIECE + _hash(padded[i : i + n]) for n in PIECES for i in range(len(padded) - n + 1)
        ]
    return np.array(keys, INT64).tobytes()


class Ngrams(Embedding):
    """A vector for each text: the sum of the rows of its known n-grams, weighted by TF-IDF.

    `counts` says in how many of the training `texts` each of `keys` came.
    """

    def __init__(self, keys: Array, counts: Array, texts: int, settings: Settings) -> None:
        self.keys = keys
        self.counts = counts
        self.texts = texts
        self.width = half(settings.embedding_dim)
        self.hidden = HIDDEN * (settings.dropout or 0)
        pieces = settings.features != "word"
        self._rarity = 1 + np.log((1 + texts) / (1 + counts))
        self._order = np.argsort(keys)
        self._sorted = np.append(keys[self._order], 1 << KEY_BITS)  # so every search lands
        self._packed = WordCache(partial(_keys_of_word, pieces=pieces)).__getitem__

    @classmethod
    def of(cls, texts: Sentences, words: list[str], settings: Settings, earlier: Any) -> Ngrams:
        """The commonest n-grams."""
        earlier = earlier or cls(np.empty(0, INT64), np.empty(0, INT64), 0, settings)
        keys = earlier.keys
        counts = earlier.counts
        for start in range(0, len(texts), TEXTS_AT_ONCE):
            found = earlier._found(Batch.of(texts[start : start + TEXTS_AT_ONCE]))[1]
            keys, places = np.unique(np.concatenate([keys, found]), return_inverse=True)
            counts = np.bincount(places, np.concatenate([counts, np.ones(len(found))]))
        kept = np.searchsorted(keys, earlier.keys)
        commonest = np.argsort(-counts, kind="stable")
        kept = np.concatenate([kept, commonest[~np.isin(commonest, kept)]])[:MAX_NGRAMS]
        return cls(keys[kept], counts[kept].astype(INT64), earlier.texts + len(texts), settings)

    def fields(self) -> Fields:
        own = {"keys": self.keys.tolist(), "counts": self.counts.tolist(), "texts": self.texts}
        return {"ngrams": own}

    @classmethod
    def from_fields(cls, fields: Fields, settings: Settings) -> Ngrams:
        own = fields["ngrams"]
        texts = as_integer(own["texts"], "texts", 1)
        keys = _integers(own["keys"], "keys", (1 << KEY_BITS) - 1)
        counts = _integers(own["counts"], "counts", texts)
        if len(keys) != len(counts):
            raise ValueError(f"ngrams: expected {len(keys)} counts, got {len(counts)}")
        return cls(keys, counts, texts, settings)

    def least_weights(self) -> int:
        return len(self.keys) * self.width

    def _found(self, batch: Batch) -> tuple[Array, Array, Array]:
        """For each distinct n-gram of each text, in order: the text, the key, and how often."""
        packed = list(map(self._packed, batch.words))
        keys = np.frombuffer(b"".join(packed), INT64)
        sizes = np.fromiter(map(len, packed), INT64, len(packed)) // INT64.itemsize
        texts = np.repeat(np.arange(len(batch.lengths)), batch.lengths)
        words = keys[keys < PIECE]
        pairs = (words[:-1] * 1_000_003 + words[1:] + 1) % (PIECE - 1)
        pairs = (texts[1:] << KEY_BITS | pairs)[texts[:-1] == texts[1:]]
        within = np.repeat(texts, sizes) << KEY_BITS | keys
        found, counts = np.unique(np.concatenate([within, pairs]), return_counts=True)
        return found >> KEY_BITS, found & (1 << KEY_BITS) - 1, counts

    def inputs(self, batch: Batch, rng: np.random.Generator | None) -> dict[str, Array]:
        texts, keys, counts = self._found(batch)
        places = np.searchsorted(self._sorted, keys)
        known = self._sorted[places] == keys
        if rng is not None:
            known &= rng.random(len(known)) >= self.hidden
        rows = self._order[places[known]]
        texts = texts[known]
        weights = (1 + np.log(counts[known])) * self._rarity[rows]
        groups = 2 * texts + (keys[known] >= PIECE)  # words and pieces each have a norm of 1
        weights /= np.sqrt(np.bincount(groups, weights**2))[groups]
        return {
            "ngrams": rows,
            "ngram_weights": weights.astype(FLOAT32)[:, None],
            "ngram_lengths": np.bincount(texts, minlength=len(batch.lengths)),
        }

    def build(self, g: Graph) -> Node:
        rows = g.input("ngrams", ("ngrams",), dtype="int64")
        weights = g.input("ngram_weights", ("ngrams", 1))
        lengths = g.input("ngram_lengths", ("sentences",), dtype="int64")
        shape = (max(len(self.keys), 1), self.width)
        table = g.parameter(
            "bag.weight", Deferred(shape, FLOAT32, partial(np.zeros, shape, FLOAT32))
        )
        vectors: Node = Pooling("sum")(take(table, rows) * weights, lengths)
        return vectors


def _integers(values: Sequence[int], name: str, most: int) -> Array:
    return np.array(
        [as_integer(own, name, 0, most) for own in as_instance(values, name, list)], INT64
    )
