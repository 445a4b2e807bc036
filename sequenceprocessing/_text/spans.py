"""From a text and spans of its characters to words and their tags."""

from __future__ import annotations

import bisect
import math
import operator
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from .._bridge.arguments import as_instance
from .characters import CHUNK
from .labels import composed
from .regrouping import tags_at
from .schemes import Span
from .sentences import Sentence
from .splitting import SPLITTER, Splitter

_TWO_UNITS = re.compile("[\U00010000-\U0010ffff]")  # of UTF-16
_TELLING = 2  # the doubts of one edge on a space, or of two inside words


class Mark(NamedTuple):
    """A span as it was given, with its own copy of the characters if it has one."""

    start: int
    end: int
    label: str
    text: str | None = None


def annotated(text: str, spans: Iterable[Any], splitter: Splitter = SPLITTER) -> Sentence:
    """A sentence with BIO tags, from a caller's `(start, end, label)`s, dicts or entities.

    A tagger should be taught the words that `extract` will give it. So once a splitter is learnt,
    cut each sentence anew with `annotated(sentence.text, sentence.spans, splitter)`.
    """
    as_instance(text, "text", str)
    if isinstance(spans, (str, bytes, Mapping)) or not isinstance(spans, Iterable):
        raise TypeError(f"expected a list of (start, end, label), got {spans!r:.40}")
    marks = list(map(as_mark, spans))
    if counts_utf16(text, marks):
        given, meant = next(p for p in zip(marks, from_utf16(text, marks)) if p[0] != p[1])
        raise ValueError(
            f"the span {given.start} to {given.end} holds {text[given.start : given.end]!r:.40}, "
            f"but {text[meant.start : meant.end]!r:.40} in UTF-16 units, as a browser counts; "
            "give offsets in characters, as Python does, or read the file with read_corpus"
        )
    return tagged(text, apart(checked(text, marks)), splitter)


def as_mark(given: Any) -> Mark:
    fields = given._asdict() if hasattr(given, "_asdict") else given
    text = None
    if isinstance(fields, Mapping):
        text = fields.get("text")
        fields = [fields.get(key, fields.get(key + "_offset")) for key in ("start", "end", "label")]
    try:
        start, end, label = fields
        if isinstance(label, str) and label.strip() and bool not in (type(start), type(end)):
            return Mark(operator.index(start), operator.index(end), composed(label.strip()), text)
    except (TypeError, ValueError):
        pass
    raise TypeError(f"expected a span's start, end and label, got {given!r:.60}")


def from_utf16(text: str, marks: Sequence[Mark]) -> list[Mark]:
    """The same marks in characters. An offset that falls inside a character becomes -1."""
    middles = [found.start() + before + 1 for before, found in enumerate(_TWO_UNITS.finditer(text))]

    def moved(offset: int) -> int:
        before = bisect.bisect_left(middles, offset)
        return -1 if middles[before : before + 1] == [offset] else offset - before

    return [mark._replace(start=moved(mark.start), end=moved(mark.end)) for mark in marks]


def counts_utf16(text: str, marks: Sequence[Mark]) -> bool | None:
    """Whether the marks fit the text plainly better in UTF-16 units; None if they do not show."""
    moved = from_utf16(text, marks)
    if moved == list(marks):
        return None
    borders = {edge for _, start, end in SPLITTER.places(text) for edge in (start, end)}
    plain, utf16 = (sum(_doubt(text, mark, borders) for mark in own) for own in (marks, moved))
    if plain == utf16 or abs(plain - utf16) < _TELLING:
        return None
    return utf16 < plain


def _doubt(text: str, mark: Mark, borders: set[int]) -> float:
    """How unlikely it is that someone marked just these characters."""
    if _fault(text, mark):
        return math.inf
    if mark.text is not None:
        return 0
    edges = ((mark.start, text[mark.start]), (mark.end, text[mark.end - 1]))
    return sum(_TELLING if inner.isspace() else at not in borders for at, inner in edges)


def _fault(text: str, mark: Mark) -> str | None:
    start, end, _, copy = mark
    if not 0 <= start < end <= len(text) or not CHUNK.search(text, start, end):
        return f"the span {start} to {end} holds no word of the {len(text)} characters"
    if copy is not None and _visible(str(copy)) != _visible(text[start:end]):
        return f"the span {start} to {end} holds {text[start:end]!r:.40}, not {copy!r:.40}"
    return None


def _visible(text: str) -> list[str]:
    """A tool's copy of a span may have other spaces, and a line end written as an escape."""
    return text.replace("\\n", " ").split()


def checked(text: str, marks: Iterable[Mark]) -> list[Span]:
    """Each span once, in order, without the spaces at its ends."""
    spans = set()
    for mark in marks:
        if fault := _fault(text, mark):
            raise ValueError(fault)
        chunks = list(CHUNK.finditer(text, mark.start, mark.end))
        spans.add(Span(mark.label, chunks[0].start(), chunks[-1].end()))
    return sorted(spans, key=lambda span: (span.start, span.end, span.label))


def apart(spans: Sequence[Span], advice: str = "a word has one tag, so keep one") -> Sequence[Span]:
    """Refuses spans, given in order, that overlap."""
    for pair in zip(spans, spans[1:]):
        if pair[1].start < pair[0].end:
            earlier, later = ([span.start, span.end, span.label] for span in pair)
            raise ValueError(f"the spans {earlier} and {later} overlap; {advice}")
    return spans


def unnested(spans: Sequence[Span], outer: bool) -> list[Span]:
    """Of spans that overlap, the longest or the shortest; of equals, the first."""
    kept: list[Span] = []
    starts: list[int] = []
    for span in sorted(spans, key=lambda span: span.end - span.start, reverse=outer):
        at = bisect.bisect_left(starts, span.end)
        if not at or kept[at - 1].end <= span.start:
            kept.insert(at, span)
            starts.insert(at, span.start)
    return kept


def tagged(text: str, spans: Sequence[Span], splitter: Splitter = SPLITTER) -> Sentence:
    """From spans that are checked and apart. A word that one cuts is split there."""
    edges = sorted({edge for span in spans for edge in (span.start, span.end)})
    starts = []
    words = []
    for word, start, end in splitter.places(text):
        inside = edges[bisect.bisect_right(edges, start) : bisect.bisect_left(edges, end)]
        for first, last in zip([start, *inside], [*inside, end]):
            starts.append(first)
            words.append(composed(word[first - start : last - start]))
    sentence = Sentence(words, tags_at(starts, spans), text=text)
    sentence.spans = list(spans)
    return sentence
