"""What a whole corpus shows to be doubtful, though each line of it is well formed."""

from __future__ import annotations

import itertools
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from typing import Optional

from .formats.blocks import Block, at_line
from .labels import Label
from .layout import Layout, option
from .lines import Line
from .schemes import Scheme, is_tag
from .sentences import Sentence
from .suspicions import first_rating, suspicious_labels

Doubt = tuple[Optional[int], str]  # a line, and what is odd there
_LONG = 400  # words
_REVERSED_TAG = re.compile(r"^(.+)([-_])([BIES])$")


class Review:
    """Keeps the first line of each label and of each doubt, as the blocks go by."""

    def __init__(self, source: str, unit: str) -> None:
        self.source = source
        self.unit = unit
        self._word_labels: dict[Label, int | None] = {}
        self._text_labels: dict[Label, int | None] = {}
        self._doubts: dict[str, int | None] = {}

    def at(self, line: int | None) -> AbstractContextManager[None]:
        return at_line(Line(self.source, line or 1, "", unit=self.unit))

    def doubt(self, line: int | None, doubt: str) -> None:
        self._doubts.setdefault(doubt, line)

    def note(self, block: Block) -> None:
        sentence = block.sentence
        assert sentence is not None
        if sentence.labels and not self._word_labels.keys() >= set(sentence.labels):
            for label, line in zip(sentence.labels, block.lines or itertools.repeat(sentence.line)):
                self._word_labels.setdefault(label, line)
        if not sentence.words and sentence.text is not None and _of_text(sentence):
            self.doubt(sentence.line, "a label has no text; is this a total or a note?")
        for label in _of_text(sentence):
            self._text_labels.setdefault(label, sentence.line)

    def warnings(
        self, sentences: Sequence[Sentence], layout: Layout, scheme: Scheme | None
    ) -> list[str]:
        found = [(line, doubt) for doubt, line in self._doubts.items()]
        if layout.format == "columns" and len(sentences) == 1 and len(sentences[0]) > _LONG:
            found.append((sentences[0].line, "no blank line ends a sentence, so the file is one"))
        if layout.format == "csv" and not any(isinstance(own.label, list) for own in sentences):
            found += _margins(sentences, layout)
        for lines, of_words in ((self._word_labels, True), (self._text_labels, False)):
            suspicions = suspicious_labels(lines, of_words=of_words)
            found += [(lines[label], doubt) for label, doubt in suspicions]
        found += _misspelt(map(_of_text, sentences), self._text_labels)
        if scheme is None:
            found += _nearly_tags(self._word_labels)
        else:
            found += [
                (line, f"the label {label!r} is no {scheme.name} tag, so it is in no span")
                for label, line in self._word_labels.items()
                if scheme.is_stray(label)
            ]
            tags = {label: line for label, line in self._word_labels.items() if is_tag(label)}
            found += _misspelt((sentence.labels or () for sentence in sentences), tags)
        return [f"{self.source}: {self.unit} {line}: {doubt}" for line, doubt in found]


def _of_text(sentence: Sentence) -> list[Label]:
    if sentence.label is None:
        return []
    return sentence.label if isinstance(sentence.label, list) else [sentence.label]


def _margins(sentences: Sequence[Sentence], layout: Layout) -> Iterator[Doubt]:
    """Rows at the top and the bottom whose labels come once, where every other comes again."""
    top = 0 if layout.header else 2
    counts = Counter(sentence.label for sentence in sentences)
    inner = {sentence.label for sentence in sentences[top:-1]}
    if (
        len(sentences) < 10
        or first_rating(counts) is not None
        or any(counts[label] < 3 for label in inner)
    ):
        return
    header = f"a title or a header? See {option('header')}"
    for rows, guess in ((sentences[:top], header), (sentences[-1:], "a total or a note?")):
        for row in rows:
            if row.label is not None and counts[row.label] == 1:
                yield row.line, f"no other row has the label {row.label!r}; is this {guess}"


def _nearly_tags(lines: Mapping[Label, int | None]) -> Iterator[Doubt]:
    """Labels that would mark spans, were they not in lower case or back to front."""
    meant = {label: _REVERSED_TAG.sub(r"\3\2\1", str(label).upper()) for label in lines}
    if "O" in meant.values() and Scheme.of_classes(meant.values()) is not None:
        for label, tag in meant.items():
            if is_tag(tag) and not is_tag(label):
                yield lines[label], f"the label {label!r} marks no span, as {tag!r} would"
                return


def _misspelt(
    labels: Iterable[Iterable[Label]], lines: Mapping[Label, int | None]
) -> Iterator[Doubt]:
    """Those that differ from a commoner one only in case, width, a final stop or their type."""
    usual: dict[str, Label] = {}
    for label, _ in Counter(itertools.chain.from_iterable(labels)).most_common():
        key = unicodedata.normalize("NFKC", str(label)).casefold().rstrip(".")
        if label in lines and (other := usual.setdefault(key, label)) != label:
            yield lines[label], f"the label {label!r} is kept apart from {other!r}"
