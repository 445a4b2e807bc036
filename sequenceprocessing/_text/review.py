"""What a whole corpus shows to be doubtful, though each line of it is well formed."""

from __future__ import annotations

import itertools
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Optional

from .formats.blocks import Block
from .labels import Label
from .layout import Layout, option
from .schemes import Scheme, is_tag
from .sentences import Sentence

Doubt = tuple[Optional[int], str]  # a line, and what is odd there
_LONG = 400  # words
_REVERSED_TAG = re.compile(r"^(.+)([-_])([BIES])$")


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

    def doubts(
        self, sentences: Sequence[Sentence], layout: Layout, scheme: Scheme | None
    ) -> list[Doubt]:
        found = [(line, doubt) for doubt, line in self._doubts.items()]
        if layout.format == "columns" and len(sentences) == 1 and len(sentences[0]) > _LONG:
            found.append((sentences[0].line, "no blank line ends a sentence, so the file is one"))
        if layout.format == "csv":
            found += _margins(sentences, layout)
            found += _joined(self._text_labels)
        found += _misspelt(map(_of_text, sentences), self._text_labels)
        if scheme is None:
            found += _nearly_tags(self.word_labels)
        else:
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


def _margins(sentences: Sequence[Sentence], layout: Layout) -> Iterator[Doubt]:
    """Rows at the top and the bottom whose labels come once, where every other comes again."""
    top = 0 if layout.header else 2
    counts = Counter(sentence.label for sentence in sentences)
    inner = {sentence.label for sentence in sentences[top:-1]}
    if len(sentences) < 10 or any(counts[label] < 3 for label in inner):
        return
    header = f"a title or a header? See {option('header')}"
    for rows, guess in ((sentences[:top], header), (sentences[-1:], "a total or a note?")):
        for row in rows:
            if row.label is not None and counts[row.label] == 1:
                yield row.line, f"no other row has the label {row.label!r}; is this {guess}"


def _joined(lines: Mapping[Label, int | None]) -> Iterator[Doubt]:
    """The first label that is made of other labels."""
    for label, line in lines.items():
        parts = re.split(r" *[,;|] *", label)
        if len(parts) > 1 and any(part in lines for part in parts):
            yield line, f"{label!r} is taken as one label; for several, write lists in JSON Lines"
            return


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
