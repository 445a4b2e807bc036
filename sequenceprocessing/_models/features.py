"""From words to rows of one embedding table. A model file relies on every detail of this."""

from __future__ import annotations

import itertools
import unicodedata
import zlib
from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np

from .._bridge.arrays import Array

UNKNOWN = 0
PREFIXES, SUFFIXES = (1, 2, 3), (1, 2, 3, 4)
MAX_WORDS, MAX_BUCKETS = 200_000, 1 << 15
CACHED_WORDS = 50_000


def _hashes(word: str) -> list[int]:
    """Of the affixes and the shape: the run of Unicode categories, which any script has."""
    lower = word.lower()
    shape = "".join(
        category for category, _ in itertools.groupby(map(unicodedata.category, word[:64]))
    )
    texts = (
        [f"p{n}{lower[:n]}" for n in PREFIXES] + [f"s{n}{lower[-n:]}" for n in SUFFIXES] + [shape]
    )
    return [zlib.crc32(text.encode(errors="surrogatepass")) for text in texts]


class Vocabulary:
    """Rows: the unknown word, then `buckets` of hashed features, then the known words.

    With features, words are known in lower case, since the shape carries their case.
    """

    def __init__(self, words: Sequence[str], buckets: int) -> None:
        self.words, self.buckets = list(words), buckets
        self.size = 1 + buckets + len(words)
        self.width = 1 + len(_hashes("")) if buckets else 1  # rows for each word
        self._rows = {word: row for row, word in enumerate(words, 1 + buckets)}
        self._cache: dict[str, bytes] = {}

    @classmethod
    def of(cls, words: Iterable[str], hashed: bool, earlier: Vocabulary | None) -> Vocabulary:
        """The commonest words. Those of an `earlier` vocabulary keep their rows."""
        given = Counter(words)
        counts: Counter[str] = Counter()
        for word, count in given.items():
            counts[_key(word, hashed)] += count
        known = list(
            dict.fromkeys(
                [*(earlier.words if earlier else ()), *(word for word, _ in counts.most_common())]
            )
        )
        if earlier or not hashed:
            return cls(known[:MAX_WORDS], earlier.buckets if earlier else 0)
        features = len({feature for word in counts for feature in _hashes(word)})
        return cls(known[:MAX_WORDS], min(max(1 << (2 * features).bit_length(), 256), MAX_BUCKETS))

    def _look_up(self, word: str) -> bytes:
        rows = [self._rows.get(_key(word, bool(self.buckets)), UNKNOWN)]
        if self.buckets:
            rows += [
                1 + feature % self.buckets
                for feature in _hashes(unicodedata.normalize("NFC", word))
            ]
        packed = np.array(rows, np.int64).tobytes()
        if len(self._cache) >= CACHED_WORDS:
            self._cache.clear()
        if len(word) <= 64:
            self._cache[word] = packed
        return packed

    def encode(self, sentences: Iterable[Sequence[str]]) -> Array:
        """A read-only matrix with `width` rows' numbers for each word."""
        cached, look_up = self._cache.get, self._look_up
        packed = b"".join([cached(word) or look_up(word) for words in sentences for word in words])
        return np.frombuffer(packed, np.int64).reshape(-1, self.width)


def _key(word: str, hashed: bool) -> str:
    composed = unicodedata.normalize("NFC", word)
    return composed.lower() if hashed else composed
