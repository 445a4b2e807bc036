"""What classification and regression share: an item is a whole text, or a pair of them."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from ..._bridge.arguments import as_choice
from ..._text.sentences import MAX_WORDS, Pair, Sentence
from ..data.checking import as_column
from ..data.dataset import Dataset
from ..data.pairs import table_rows
from ..data.sentences import as_words
from ..network.parts import Backbone, Fields, Form, Trunk
from ..settings import Settings
from .supervised import Supervised


def _is_two(row: Any) -> bool:
    """Of strings, or of what stands for a missing one. Words with features are tuples."""
    is_listed = isinstance(row, (tuple, list, np.ndarray)) and len(row) == 2
    return is_listed and not isinstance(row[0], tuple)


def _which_are_pairs(rows: Sequence[Any]) -> list[bool]:
    """Two strings with a space in them are no two words: in a tuple, or if every row has two."""
    are_all_two = all(map(_is_two, rows))

    def is_pair(row: Any) -> bool:
        if isinstance(row, (Pair, Sentence)):
            return isinstance(row, Pair) or row.pair is not None
        may_be = (are_all_two or isinstance(row, tuple)) and _is_two(row)
        return may_be and any(isinstance(own, str) and " " in own for own in row)

    return [type(row) is not str and is_pair(row) for row in rows]


class OfTexts(Supervised):
    """A text is a string or a list of words."""

    head_class = "ForSequenceClassification"
    source = "label"
    form = Form.EITHER  # until the training data shows which

    def __init__(self, settings: Settings, reads_text: bool = True) -> None:
        if settings.crf:
            raise ValueError("crf: it joins the labels of neighbouring words, so use a Tagger")
        super().__init__(settings, reads_text)

    def fields(self) -> Fields:
        is_implied = self.form is Form.TEXTS and not self.reads_text
        return super().fields() if is_implied else {**super().fields(), "form": self.form.value}

    def restore(self, fields: Fields) -> None:
        """Of the files that name no form, a checkpoint that we never trained may take either."""
        super().restore(fields)
        usual = Form.EITHER if self.reads_text and "history" not in fields else Form.TEXTS
        names = [own.value for own in Form]
        self.form = Form(as_choice(fields.get("form", usual.value), "form", names))

    def trunk_for(self, backbone: Backbone, outputs: int, exclusive: bool) -> Trunk:
        return backbone.for_texts(outputs, exclusive, self.form)

    def rows(self, data: Any, name: str, expected: str) -> list[Any]:
        return list(as_column(data if name == "y" else table_rows(data, 2), name, expected))

    def read_to_learn(self, X: Any, y: Any) -> Dataset:
        """One pair makes them all pairs. A checkpoint's encoder may change its form."""
        rows = self.rows(X, "corpus", "a corpus, or a list of sentences")
        if self.is_new or self.reads_text:
            are_two = self.form is Form.PAIRS and all(type(row) is tuple for row in rows)
            self.form = Form.PAIRS if are_two or any(_which_are_pairs(rows)) else Form.TEXTS
        return self.read(X if hasattr(X, "path") else rows, y, "corpus")

    def items(self, data: Any) -> list[Any]:
        rows = self.rows(data, "sentences", "a list of texts, or of sentences as lists of words")
        if self.form is Form.PAIRS:
            return [self._pair(row, place) for place, row in enumerate(rows)]
        are_pairs = _which_are_pairs(rows)
        if self.form is Form.TEXTS and any(are_pairs):
            place = are_pairs.index(True)
            shown = tuple(getattr(rows[place], "pair", rows[place]))
            raise ValueError(
                f"text {place + 1}: {shown!r:.60} is a pair of texts, "
                f"but this {self.kind} was trained on single ones"
            )
        return [
            self._pair(row, place) if is_pair else self._text(row, place)
            for place, (row, is_pair) in enumerate(zip(rows, are_pairs))
        ]

    def _pair(self, row: Any, place: int) -> Pair:
        sides = getattr(row, "pair", row)
        if not _is_two(sides):
            raise ValueError(
                f"text {place + 1}: this {self.kind} reads pairs of texts, got {row!r:.60}"
            )
        for name, side in zip(Pair._fields, sides):
            if not isinstance(side, str):
                raise TypeError(
                    f"pair {place + 1}: expected a text as its {name}, got {side!r:.40}"
                )
        return Pair(*(self._text(side, place) for side in sides))

    def _text(self, row: Any, place: int) -> Any:
        if isinstance(row, Sentence) and (self.reads_text or self.raw_text):
            row = row.text or row
        if isinstance(row, str):
            if self.reads_text:
                return str(row)
            row = [
                word for word, _, _ in itertools.islice(self.splitter.places(row), MAX_WORDS + 1)
            ]
        elif not isinstance(row, (Iterable, Sentence)):
            raise TypeError(f"text {place + 1}: expected a string or words, got {row!r}")
        return as_words(row, place)

    def described(self, data: Dataset, rows: Sequence[Any], y: Sequence[Any]) -> Dataset:
        has_texts = any(isinstance(getattr(row, "text", row), str) for row in rows)
        return data._replace(is_raw=has_texts or self.form is Form.PAIRS)
