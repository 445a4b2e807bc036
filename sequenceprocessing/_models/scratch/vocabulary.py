"""From words to rows of one embedding table. A model file relies on every detail of this."""

from __future__ import annotations

import functools
import itertools
import unicodedata
import zlib
from collections import Counter
from collections.abc import Container, Sequence
from typing import Any, Callable

import numpy as np

from ..._bridge.arguments import as_flag, as_integer
from ..._bridge.arrays import INT64, Array
from ..._text.sentences import as_strings
from ..network.parts import Featurizer, Fields
from ..settings import Settings
from .extractors import Batch, Extractor, Sentences

UNKNOWN = 0
PREFIXES = (1, 2, 3)
SUFFIXES = (1, 2, 3, 4)
ROWS_WITH_FEATURES = 2 + len(PREFIXES) + len(SUFFIXES)  # the word, its shape and its affixes
MAX_WORDS = 200_000
MAX_BUCKETS = 1 << 15
BUCKETS = {"all": MAX_BUCKETS, "characters": 1 << 13, "word": 0}  # at most, by `features`
CACHED_WORDS = 50_000
FORGETTING = 0.25  # a word seen n times is shown as unknown with chance FORGETTING/(FORGETTING + n)
SPELLED = (0.1, 0.8)  # or, beside a character encoder, with chance a + b/(1 + n)
MIXED = 0.5  # and then this share of its affixes, which would give it away, take any bucket


def _hashes(word: str, lower: str) -> list[int]:
    """Of the affixes and the shape: the run of Unicode categories, which any script has."""
    categories = itertools.groupby(map(unicodedata.category, word[:64]))
    texts = [f"p{n}{lower[:n]}" for n in PREFIXES]
    texts += [f"s{n}{lower[-n:]}" for n in SUFFIXES]
    texts.append("".join(category for category, _ in categories))
    return [zlib.crc32(text.encode(errors="surrogatepass")) for text in texts]


def lowered(word: str, known: Container[str]) -> str:
    """Lower case, in which İ is i, and I is the Turkish ı if only that makes a known word."""
    word = word.replace("İ", "i")
    lower = word.lower()
    if "I" not in word or lower in known:
        return lower
    turkish = word.replace("I", "ı").lower()
    return turkish if turkish in known else lower


@functools.lru_cache(maxsize=1024)
def _one_length(length: int) -> Array:
    return np.array([length], INT64)


class WordCache(dict[str, bytes]):
    """The packed rows of recent words. A hit runs no Python."""

    def __init__(self, look_up: Callable[[str], bytes]) -> None:
        self.look_up = look_up

    def __missing__(self, word: str) -> bytes:
        packed = self.look_up(word)
        if len(self) >= CACHED_WORDS:
            self.clear()
        if len(word) <= 64:
            self[word] = packed
        return packed


class Vocabulary(Featurizer, Extractor):
    """Rows: the unknown word, then `buckets` of hashed features, then the known words.

    With features or `turkish_case`, words are known in lower case, since their shape or their
    characters carry the case. Files of version 1 lack `turkish_case`. An example is a matrix with
    `width` rows' numbers for each word.
    """

    def __init__(self, words: Sequence[str], buckets: int, turkish_case: bool) -> None:
        self.words = list(words)
        self.buckets = buckets
        self.turkish_case = turkish_case
        self.size = 1 + buckets + len(words)
        self.width = ROWS_WITH_FEATURES if buckets else 1
        self._rows = {word: row for row, word in enumerate(words, 1 + buckets)}
        self._packed = WordCache(self._look_up).__getitem__
        self._forgetting: Array | None = None  # for each row, in training
        self._mixes_affixes = False

    @classmethod
    def of(cls, texts: Sentences, words: list[str], settings: Settings, earlier: Any) -> Vocabulary:
        """The commonest words."""
        features = settings.features
        given = Counter(words)
        if earlier is None:
            earlier = cls([], BUCKETS[features], turkish_case=features != "word")
        composed = [unicodedata.normalize("NFC", word) for word in given]
        certain = {*earlier.words, *(earlier._key(w, ()) for w in composed if "I" not in w)}
        counts: Counter[str] = Counter()
        for word, count in zip(composed, given.values()):
            counts[earlier._key(word, certain)] += count

        known = dict.fromkeys([*earlier.words, *(word for word, _ in counts.most_common())])
        buckets = earlier.buckets
        if buckets and not earlier.words:
            distinct = len({feature for word in counts for feature in _hashes(word, word)})
            buckets = min(max(1 << (2 * distinct).bit_length(), 256), buckets)
        vocabulary = cls(list(known)[:MAX_WORDS], buckets, earlier.turkish_case)
        rows = [vocabulary._rows.get(word, UNKNOWN) for word in counts]
        seen = np.bincount(rows, list(counts.values()), vocabulary.size)
        if features == "characters":
            vocabulary._forgetting = SPELLED[0] + SPELLED[1] / (1 + seen)
            vocabulary._mixes_affixes = buckets > 0
        else:
            vocabulary._forgetting = FORGETTING / (FORGETTING + seen)
        return vocabulary

    def fields(self) -> Fields:
        later = {"turkish_case": True} if self.turkish_case else {}
        return {"vocabulary": {"words": self.words, "buckets": self.buckets, **later}}

    @classmethod
    def from_fields(cls, fields: Fields, settings: Settings) -> Vocabulary:
        own = fields["vocabulary"]
        return cls(
            as_strings(own["words"], "words"),
            as_integer(own["buckets"], "buckets", 0, MAX_BUCKETS),
            as_flag(own.get("turkish_case", False), "turkish_case"),
        )

    def _key(self, composed: str, known: Container[str]) -> str:
        if self.turkish_case:
            return lowered(composed, known)
        return composed.lower() if self.buckets else composed

    def _look_up(self, word: str) -> bytes:
        composed = unicodedata.normalize("NFC", word)
        key = self._key(composed, self._rows)
        rows = [self._rows.get(key, UNKNOWN)]
        if self.buckets:
            rows += [1 + feature % self.buckets for feature in _hashes(composed, key)]
        return np.array(rows, INT64).tobytes()

    def _matrix(self, words: Sequence[str]) -> Array:
        return np.ndarray((len(words), self.width), INT64, b"".join(map(self._packed, words)))

    def encode(self, items: Sequence[Sequence[str]]) -> list[Array]:
        return list(map(self._matrix, items))

    def inputs_of(self, item: Sequence[str]) -> dict[str, Array]:
        return {"rows": self._matrix(item), "lengths": _one_length(len(item))}

    def collate(
        self, examples: Sequence[Array], rng: np.random.Generator | None = None
    ) -> dict[str, Array]:
        rows = np.concatenate(examples) if examples else np.empty((0, self.width), INT64)
        lengths = np.array([len(own) for own in examples], INT64)
        return {"rows": self._forgotten(rows, rng), "lengths": lengths}

    def inputs(self, batch: Batch, rng: np.random.Generator | None) -> dict[str, Array]:
        return {"rows": self._forgotten(self._matrix(batch.words).copy(), rng)}

    def _forgotten(self, rows: Array, rng: np.random.Generator | None) -> Array:
        if rng is None or self._forgetting is None:
            return rows
        # One draw, in the order of the words, so that it does not matter where a batch is cut.
        draws = rng.random((len(rows), self.width - 1 if self._mixes_affixes else 1))
        hidden = draws[:, 0] < self._forgetting[rows[:, 0]]
        rows[hidden, 0] = UNKNOWN
        mixed = hidden[:, None] & (draws[:, 1:] < MIXED)
        rows[:, 1 : draws.shape[1]][mixed] = 1 + draws[:, 1:][mixed] / MIXED * self.buckets
        return rows
