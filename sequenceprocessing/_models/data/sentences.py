"""Sentences, as lists of words."""

from __future__ import annotations

import itertools
from typing import Any

from ..._text.sentences import MAX_WORDS, Sentence, as_strings
from ..._text.words import Word
from .checking import as_rows

SENTENCES = "a list of sentences, each a list of words"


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


def as_sentences(sentences: Any) -> list[list[str]]:
    return list(map(as_words, as_rows(sentences, "sentences", SENTENCES), itertools.count()))
