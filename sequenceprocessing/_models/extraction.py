"""Entities in whole documents, with their places in the caller's strings."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence

from .._text.labels import composed
from .._text.schemes import Span
from .._text.splitting import Entity, Passage, Splitter
from .heads import WordLabels
from .network import Network


def entities(
    network: Network, head: WordLabels, splitter: Splitter, documents: Sequence[str]
) -> list[list[Entity]]:
    """Sentences stream through the network, so memory does not grow with a document's length."""

    def passages() -> Iterator[tuple[int, Passage]]:
        for number, document in enumerate(documents):
            for passage in splitter.sentences(document):
                yield number, passage

    ahead, behind = itertools.tee(passages())
    answers = head.with_confidence(network, (list(map(composed, own.words)) for _, own in ahead))
    found: list[list[Entity]] = [[] for _ in documents]
    for (labels, confidences), (number, passage) in zip(answers, behind):
        if head.scheme is None:
            spans = [Span(label, i, i + 1) for i, label in enumerate(labels)]
        else:
            spans = head.scheme.spans(labels)
        for label, first, after in spans:
            start = passage.starts[first]
            end = passage.ends[after - 1]
            text = documents[number][start:end]
            found[number].append(Entity(label, start, end, text, min(confidences[first:after])))
    return found
