"""Words that carry what is known about them."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import numpy as np

from .labels import composed


class Word(str):
    """A word that carries its features through all that takes strings."""

    features: tuple[str, ...] = ()

    @classmethod
    def of(cls, given: Any) -> Word:
        """From a tuple of the word and its features."""
        if not (isinstance(given, tuple) and given and isinstance(given[0], str)):
            raise TypeError(f"expected a tuple of a word and its features, got {given!r:.40}")
        word = cls(given[0])
        word.features = tuple(_value(own, given) for own in given[1:])
        return word


def _value(feature: object, given: object) -> str:
    """Values are matched by their text, so a file's 1 is the integer 1, and True as well."""
    if isinstance(feature, str):
        return str(composed(feature))
    if isinstance(feature, (int, np.integer, np.bool_)):
        return str(int(feature))
    raise TypeError(f"features: expected strings, integers or booleans, got {given!r:.60}")


def have_features(words: Iterable[str]) -> bool:
    return Word in set(map(type, words))
