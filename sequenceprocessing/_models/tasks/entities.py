"""Entities: spans of a document's characters, found and scored."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Callable, cast

from ..._bridge.arrays import Array
from ..._text.labels import Label
from ..._text.regrouping import tags_at
from ..._text.schemes import Scheme, Span
from ..._text.sentences import Sentence
from ..._text.spans import annotated
from ..._text.splitting import SPLITTER, Entity, Passage, Splitter
from ...metrics import Scores, score
from ..data.dataset import Dataset, Gold
from .reading import Guess

CHARACTERS_AT_ONCE = 100_000

Passages = Callable[[str], Iterator[Passage]]  # of a text


class Marked(list[Label]):
    """Gold tags that came from the spans of a `document`: of all its words, or of a `passage`."""

    def __init__(self, tags: Iterable[Label], document: Sentence, passage: Passage | None = None):
        super().__init__(tags)
        self.document = document
        self.passage = passage


def annotated_texts(texts: Sequence[str], spans: Sequence[Any], name: str) -> list[Sentence]:
    if len(texts) != len(spans):
        raise ValueError(f"{name}: expected spans for each of {len(texts)} texts, got {len(spans)}")
    found: list[Sentence] = []
    try:
        found += map(annotated, texts, spans)
    except (ValueError, TypeError) as error:
        raise type(error)(f"{name}: text {len(found) + 1}: {error}") from None
    return found


def documents_of(gold: Gold) -> list[Sentence]:
    """Those whose spans the tags came from; or none, if they were given as tags."""
    is_marked = bool(gold) and isinstance(gold[0], Marked)
    return [cast(Marked, own).document for own in gold] if is_marked else []


def recut(data: Dataset, splitter: Splitter) -> Dataset:
    """The same documents, in the words that `extract` will give a model."""
    found = [
        annotated(own.text or "", own.spans or (), splitter) for own in documents_of(data.gold)
    ]
    gold: Gold = [Marked(own.labels or (), own) for own in found]
    return data._replace(items=[own.words for own in found], gold=gold)


def marked_passages(documents: Iterable[Sentence], passages: Passages) -> tuple[list[Any], Gold]:
    """The words of each passage, and their tags."""
    items = []
    gold: Gold = []
    for document in documents:
        for passage in passages(document.text or ""):
            items.append(passage.words)
            gold.append(Marked(tags_at(passage.starts, document.spans or ()), document, passage))
    return items, gold


def find_entities(
    texts: Sequence[str],
    passages: Passages,
    guesses: Callable[[list[Any]], Iterator[Guess]],
    scheme: Scheme | None,
) -> list[list[Entity]]:
    """Passages stream through the network, so memory does not grow with a document."""
    numbered = ((number, own) for number, text in enumerate(texts) for own in passages(text))
    found: list[list[Entity]] = [[] for _ in texts]
    while some := list(_enough(numbered)):
        for (number, passage), guess in zip(some, guesses([own.words for _, own in some])):
            for (label, start, end), words in _placed(guess.labels, passage, scheme):
                least = min(guess.confidences[words])
                found[number].append(Entity(label, start, end, texts[number][start:end], least))
    return found


def _enough(passages: Iterator[tuple[int, Passage]]) -> Iterator[tuple[int, Passage]]:
    """The next passages, until they hold enough characters to be worth a pass."""
    size = 0
    for number, passage in passages:
        yield number, passage
        size += sum(map(len, passage.words))
        if size > CHARACTERS_AT_ONCE:
            return


def _placed(
    labels: Sequence[Label], passage: Passage, scheme: Scheme | None
) -> Iterator[tuple[Span, slice]]:
    """Each entity's characters, and its words. With no scheme, each word is an entity."""
    spans = scheme.spans(labels) if scheme else (Span(x, i, i + 1) for i, x in enumerate(labels))
    for label, first, after in spans:
        yield Span(label, passage.starts[first], passage.ends[after - 1]), slice(first, after)


def score_passages(gold: Gold, answers: Iterable[Sequence[Label]], scheme: Scheme | None) -> Scores:
    """Of the labels that a model gave to `marked_passages`."""
    found: dict[int, tuple[Sentence, list[Span]]] = {}
    for own, labels in zip(cast("list[Any]", gold), answers):
        spans = found.setdefault(id(own.document), (own.document, []))[1]
        spans += (span for span, _ in _placed(labels, own.passage, scheme))
    documents, spans_of_each = zip(*found.values())
    return score_spans(documents, spans_of_each, None)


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
