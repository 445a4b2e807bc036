"""What a whole corpus shows to be doubtful, though each line of it is well formed."""

from __future__ import annotations

import itertools
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Optional

from .formats.blocks import Block
from .labels import Label
from .schemes import Scheme, is_tag
from .sentences import Sentence

Doubt = tuple[Optional[int], str]  # a line, and what is odd there


class Review:
    """Keeps the first line of each label and of each doubt, as the blocks go by."""

    def __init__(self) -> None:
        self.word_labels: dict[Label, int | None] = {}
        self._text_labels: dict[Label, int | None] = {}
        self._doubts: dict[str, int | None] = {}

    def note(self, block: Block) -> None:
        sentence = block.sentence
        assert sentence is not None
        if sentence.labels and not self.word_labels.keys() >= set(sentence.labels):
            for label, line in zip(sentence.labels, block.lines or itertools.repeat(sentence.line)):
                self.word_labels.setdefault(label, line)
        for label in _of_text(sentence):
            self._text_labels.setdefault(label, sentence.line)
        if block.doubt:
            self._doubts.setdefault(block.doubt, sentence.line)

    def doubts(self, sentences: Sequence[Sentence], scheme: Scheme | None) -> list[Doubt]:
        found = [(line, doubt) for doubt, line in self._doubts.items()]
        found += _misspelt(map(_of_text, sentences), self._text_labels)
        if scheme is not None:
            found += [
                (line, f"the label {label!r} is no {scheme.name} tag, so it is in no span")
                for label, line in self.word_labels.items()
                if scheme.is_stray(label)
            ]
            tags = {label: line for label, line in self.word_labels.items() if is_tag(label)}
            found += _misspelt((sentence.labels or () for sentence in sentences), tags)
        return found


def _of_text(sentence: Sentence) -> list[Label]:
    if sentence.label is None:
        return []
    return sentence.label if isinstance(sentence.label, list) else [sentence.label]


def _misspelt(
    labels: Iterable[Iterable[Label]], lines: Mapping[Label, int | None]
) -> Iterator[Doubt]:
    """Those that differ from a commoner one only in case, width, a final stop or their type."""
    usual: dict[str, Label] = {}
    for label, _ in Counter(itertools.chain.from_iterable(labels)).most_common():
        key = unicodedata.normalize("NFKC", str(label)).casefold().rstrip(".")
        if label in lines and (other := usual.setdefault(key, label)) != label:
            yield lines[label], f"the label {label!r} is kept apart from {other!r}"
