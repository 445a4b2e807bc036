"""Entities: spans of a document's characters, found and scored."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence

from ..._bridge.arrays import Array
from ..._text.labels import Label
from ..._text.regrouping import tags_at
from ..._text.schemes import Scheme, Span
from ..._text.sentences import Sentence
from ..._text.splitting import SPLITTER, Passage
from ...metrics import Scores, score


class Marked(list[Label]):
    """Gold tags that came from the spans of a `document`: of all its words, or of a `passage`."""

    def __init__(self, tags: Iterable[Label], document: Sentence, passage: Passage | None = None):
        super().__init__(tags)
        self.document = document
        self.passage = passage


def placed(
    labels: Sequence[Label], passage: Passage, scheme: Scheme | None
) -> Iterator[tuple[Span, slice]]:
    """Each entity's characters, and its words. With no scheme, each word is an entity."""
    spans = scheme.spans(labels) if scheme else (Span(x, i, i + 1) for i, x in enumerate(labels))
    for label, first, after in spans:
        yield Span(label, passage.starts[first], passage.ends[after - 1]), slice(first, after)


def score_spans(
    documents: Sequence[Sentence], found: Sequence[Sequence[Span]], weights: Array | None
) -> Scores:
    """A span is right only to the character. The accuracy is of words, cut at every span's edge."""
    gold = []
    predicted = []
    for document, own in zip(documents, found):
        truth = document.spans or []
        text = document.text or ""
        edges = {start for _, start, _ in SPLITTER.places(text)}
        for _, start, end in (*truth, *own):
            edges.update([start, end] if text[end : end + 1].strip() else [start])
        starts = sorted(edges)
        gold.append(tags_at(starts, truth))
        predicted.append(tags_at(starts, own))
    return score(gold, predicted, bio=True, sample_weight=weights)
