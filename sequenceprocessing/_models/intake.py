"""How a tagger and a classifier each take users' data: as items, and gold labels for them."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from typing import Any, ClassVar

import numpy as np

from .._text.labels import Label, as_label, as_label_set, as_labels, is_label_set
from .._text.sentences import Sentence
from .classes import Gold
from .inputs import Reading, as_column, as_rows, as_sentences, as_words
from .supervision import Labelled


class Intake(ABC):
    """With `whole_texts`, the featurizer takes a text as it is, and not split by `reading`."""

    source: ClassVar[str]  # the attribute of a Sentence that holds its gold labels

    def __init__(self, reading: Reading, whole_texts: bool) -> None:
        self.reading = reading
        self.whole_texts = whole_texts

    @abstractmethod
    def items(self, data: Any) -> list[Any]:
        """What the featurizer takes, from what the user gave."""

    @abstractmethod
    def gold(self, item: Any, given: Any, multi_label: bool) -> list[Label]:
        """One item's labels, checked."""

    def rows(self, data: Any, expected: str) -> list[Any]:
        return as_rows(data, expected)

    def is_raw(self, row: Any) -> bool:
        return False

    def is_multi_label(self, y: Sequence[Any]) -> bool:
        return False

    def labelled(self, data: Any, y: Any, name: str) -> Labelled:
        """From a corpus, or from X and y. An error names the line or the sentence."""
        path = getattr(data, "path", None)
        rows = self.rows(data, "a corpus, or a list of sentences")
        items = self.items(rows)
        if y is None:
            y = [getattr(row, self.source, None) for row in rows]
        elif isinstance(y, Iterable) and not isinstance(y, str):
            y = self.rows(y, "labels")
        if not isinstance(y, list) or len(y) != len(items):
            raise ValueError(f"{name}: expected labels for each of {len(items)} sentences")

        multi_label = self.is_multi_label(y)
        gold: Gold = []
        try:
            for item, given in zip(items, y):
                gold.append(self.gold(item, given, multi_label))
        except (ValueError, TypeError) as error:
            line = getattr(rows[len(gold)], "line", None) if path else None
            place = f"{path}: line {line}" if line else f"{name}: sentence {len(gold) + 1}"
            raise type(error)(f"{place}: {error}") from None
        if not any(items):
            raise ValueError(f"{path or name}: the corpus is empty")
        is_raw = any(map(self.is_raw, rows))
        return Labelled(items, gold, np.ones(len(items)), multi_label, is_raw)


class WordIntake(Intake):
    """Lists of words, with a label for each word."""

    source = "labels"

    def items(self, data: Any) -> list[Any]:
        return as_sentences(data)

    def gold(self, item: Any, given: Any, multi_label: bool) -> list[Label]:
        if given is None and item:
            raise ValueError("a tagger needs a label for each word")
        labels = as_labels([] if given is None else given, "labels")
        if len(labels) != len(item):
            raise ValueError(f"expected a label for each of {len(item)} words, got {len(labels)}")
        return labels


def _is_several(given: Any) -> bool:
    return is_label_set(given) or isinstance(given, np.ndarray)


class TextIntake(Intake):
    """Strings or lists of words, with a label or a set of them for each."""

    source = "label"

    def rows(self, data: Any, expected: str) -> list[Any]:
        return as_rows(as_column(data), expected)

    def items(self, data: Any) -> list[Any]:
        rows = self.rows(data, "a list of texts, or of sentences as lists of words")
        return [self._item(row, place) for place, row in enumerate(rows)]

    def _item(self, row: Any, place: int) -> str | list[str]:
        if isinstance(row, Sentence) and (self.whole_texts or self.reading.raw_text):
            row = row.text or row
        if isinstance(row, str):
            if self.whole_texts:
                return str(row)
            row = self.reading.splitter.words(row)
        elif not isinstance(row, (Iterable, Sentence)):
            raise TypeError(f"text {place + 1}: expected a string or words, got {row!r}")
        return as_words(row, place)

    def is_raw(self, row: Any) -> bool:
        return isinstance(row, str) or (isinstance(row, Sentence) and row.text is not None)

    def is_multi_label(self, y: Sequence[Any]) -> bool:
        return bool(y) and _is_several(y[0])

    def gold(self, item: Any, given: Any, multi_label: bool) -> list[Label]:
        if given is None:
            raise ValueError("a classifier needs a label for each sentence")
        if _is_several(given) != multi_label:
            expected = "a list of labels" if multi_label else "one label"
            raise TypeError(f"expected {expected}, as the first sentence has, got {given!r:.40}")
        if not multi_label:
            return [as_label(given, "the label")]
        labels = as_label_set(given, "labels")
        if isinstance(given, np.ndarray) and len(given) > 1 and set(labels) <= {0, 1}:
            raise ValueError(f"expected a list of labels, got a row of indicators, {given!r:.40}")
        return labels
