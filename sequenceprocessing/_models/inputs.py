"""Users' data, from lists, corpora, NumPy or pandas, checked and made plain."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Mapping, Set
from typing import Any, NamedTuple

import numpy as np

from .._bridge.arguments import as_flag
from .._bridge.arrays import Array, as_numbers
from .._text.sentences import MAX_WORDS, Sentence, as_strings
from .._text.splitting import Splitter
from .._text.words import Word
from .parts import Fields

Words = list[list[str]]
SENTENCES = "a list of sentences, each a list of words"


class Reading(NamedTuple):
    """How a model gets words from text: as its training data was split."""

    splitter: Splitter = Splitter()
    raw_text: bool = True  # it was trained on texts, so it prefers a sentence's text to its words

    def fields(self) -> Fields:
        return {"splitter": self.splitter.to_dict(), "raw_text": self.raw_text}

    @classmethod
    def from_fields(cls, fields: Fields) -> Reading:
        return cls(Splitter.from_dict(fields["splitter"]), as_flag(fields["raw_text"], "raw_text"))


def as_rows(data: Any, expected: str) -> list[Any]:
    """The rows of any ordered collection. A data frame must have just one column."""
    if type(data) is list:
        return data
    if hasattr(data, "columns"):  # iterating over it would give the columns' names
        columns = list(data.columns)
        if len(columns) != 1:
            raise TypeError(f"expected {expected}, got a table; choose a column of {columns!r:.80}")
        data = data[columns[0]]
    if isinstance(data, str):
        raise TypeError(
            f"expected {expected}, got str; wrap a text in a list, give raw text to a tagger's "
            "extract, or read a file with read_corpus"
        )
    if isinstance(data, (bytes, Mapping, Set)) or not isinstance(data, Iterable):
        raise TypeError(f"expected {expected}, got {type(data).__name__}")
    return list(data)


def as_column(data: Any) -> Any:
    """An array of one column as a flat one, and anything else as it is."""
    return data[:, 0] if isinstance(data, np.ndarray) and data.shape[1:] == (1,) else data


def as_words(sentence: Any, place: int) -> list[str]:
    if type(sentence) is not list:
        if isinstance(sentence, str):
            raise TypeError(
                f"expected {SENTENCES}, got a flat list; wrap it, as in [words], "
                "or give raw text to extract"
            )
        sentence = sentence.words if isinstance(sentence, Sentence) else sentence
        if isinstance(sentence, tuple):
            sentence = list(sentence)
    if type(sentence) is list and sentence and isinstance(sentence[0], tuple):
        sentence = list(map(Word.of, sentence))
    words = as_strings(sentence, "a sentence")
    if len(words) > MAX_WORDS:
        raise ValueError(f"sentence {place + 1} is past the limit of {MAX_WORDS:,} words")
    return words


def as_sentences(sentences: Any) -> Words:
    return list(map(as_words, as_rows(sentences, SENTENCES), itertools.count()))


def as_sample_weights(weights: Any, count: int) -> Array:
    """A weight for each of `count` items; by default 1."""
    if weights is None:
        return np.ones(count)
    found = np.asarray(as_numbers(np.asarray(weights), "sample_weight"), np.float64)
    if found.shape != (count,):
        raise ValueError(f"sample_weight: expected {count} weights, got shape {found.shape}")
    if not (np.isfinite(found).all() and (found >= 0).all() and found.any()):
        raise ValueError("sample_weight: expected finite weights, none negative and not all zero")
    return found
