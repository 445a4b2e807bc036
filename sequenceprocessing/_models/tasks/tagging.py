"""A label for each word."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np

from ..._bridge.arguments import as_choice, as_flag, as_label
from ..._bridge.arrays import Array
from ..._functions.neural.softmax import Softmax
from ..._functions.sequence.crf import CrfDecode
from ..._ir.node import Node
from ..._runtime.graph import Graph
from ..._text.labels import IGNORED, Label, as_labels
from ..._text.schemes import SCHEMES, Scheme, Span
from ..._text.sentences import Sentence
from ..._text.splitting import Entity, Splitter
from ...layers import CRF
from ...metrics import Scores, score
from ..data.checking import as_rows
from ..data.dataset import Dataset, Gold
from ..data.labels import (
    classes_of,
    implied_scheme,
    respelled,
    review_tags,
    spelled_outside,
    taught,
)
from ..data.sentences import as_sentences
from ..network.network import Network
from ..network.parts import Backbone, Examples, Featurizer, Fields, Head, Outputs, Trunk
from ..settings import Settings
from ..training.objectives import CrfLikelihood, CrossEntropy
from . import entities
from .labelling import Labelling, Mistake
from .reading import READINGS, ByWords, Guess


def by_sentence(packed: Any, lengths: Array) -> Iterator[Any]:
    start = 0
    for length in lengths.tolist():
        yield packed[start : start + length]
        start += length


class Tagging(Labelling):
    """The output "labels" is the best sequence that `scheme` allows.

    With `crf`, it also learns which label follows which, and its probabilities are marginals.
    """

    kind = "tagger"
    answer = ("labels", "lengths")
    head_class = "ForTokenClassification"
    source = "labels"
    scheme: Scheme | None = None
    crf = False
    constrained = True  # by the scheme, as only a head that we trained may be
    reading: ByWords = READINGS["words"]

    def __init__(self, settings: Settings, reads_text: bool = True) -> None:
        if settings.encoder == "bag" or settings.ngrams:
            name = "ngrams" if settings.ngrams else "encoder"
            raise ValueError(f"{name}: a bag of n-grams labels whole texts, so use a Classifier")
        super().__init__(settings, reads_text)

    def fields(self) -> Fields:
        fields = super().fields()
        if self.scheme != implied_scheme(self.classes):
            fields["scheme"] = self.scheme
        if reading := self.reading.fields():
            fields.update(reading, constrained=self.constrained)
        return {**fields, "crf": True} if self.crf else fields

    def restore(self, fields: Fields) -> None:
        super().restore(fields)
        self.crf = as_flag(fields.get("crf", False), "crf")
        self.constrained = as_flag(fields.get("constrained", True), "constrained")
        self.reading = READINGS[as_choice(fields.get("reading", "words"), "reading", READINGS)]
        self.scheme = implied_scheme(self.classes)
        if "scheme" in fields:
            name, outside = fields["scheme"]
            self.scheme = Scheme(as_choice(name, "scheme", SCHEMES), as_label(outside, "scheme"))

    def adopt(self, labels: list[str], problem: str | None) -> None:
        super().adopt(labels, problem)
        outside = spelled_outside(self.settings.outside, labels)
        if outside is None and "O" in labels:
            outside = "O"
        self.scheme = Scheme.of_classes(labels, outside) or self.scheme
        self.reading = READINGS["text"]
        self.constrained = False

    def exported(self) -> Fields:
        if self.crf:
            raise ValueError("save_pretrained: transformers has no CRF head; use save")
        return super().exported()

    def trunk(self, backbone: Backbone) -> Trunk:
        return backbone.for_words(len(self.classes), self.crf * len(self.classes) ** 2)

    def build(self, g: Graph, head: Head, x: Node, lengths: Node) -> Outputs:
        self.by_number = np.array(self.classes, object)
        scores = head.scores(g, x, len(self.classes))["scores"]
        table = self.scheme.allowed(self.classes) if self.scheme and self.constrained else None
        if not self.crf:
            labels = CrfDecode(table)(scores, lengths)
            return {"scores": scores, "probabilities": Softmax()(scores), "labels": labels}
        crf = CRF(g, "crf", len(self.classes))
        allowed = None if table is None else (table[-1, :-1], table[:-1, :-1], table[:-1, -1])
        path = g.input("labels", scores.shape[:1], dtype="int64")
        return {
            "scores": scores,
            "probabilities": crf.marginals(scores, lengths, allowed),
            "labels": crf.decode(scores, lengths, allowed),
            "path": path,
            "path loss": crf.loss(scores, path, lengths, allowed),
        }

    def featurize(self, featurizer: Featurizer, items: Sequence[Any]) -> list[Any]:
        return self.reading.featurize(featurizer, items)

    def decode(self, *outputs: Array) -> Iterator[list[Label]]:
        return by_sentence(self.by_number[outputs[0]].tolist(), outputs[1])

    def finish(self, examples: Sequence[Any], answers: list[Any]) -> list[Any]:
        return self.reading.labels(examples, answers, self.scheme)

    def _guesses(self, network: Network, examples: Sequence[Any]) -> Iterator[Guess]:
        for labels, lengths, rows in network.run(examples, *self.answer, "probabilities"):
            confidences = by_sentence(rows[np.arange(len(labels)), labels].tolist(), lengths)
            yield from map(
                Guess, self.decode(labels, lengths), confidences, by_sentence(rows, lengths)
            )

    def guesses(self, network: Network, sentences: Iterable[Sequence[str]]) -> Iterator[Guess]:
        for examples in network.chunks(sentences):
            for example, guess in zip(examples, self._guesses(network, examples)):
                yield self.reading.guess(example, guess, self.scheme)

    def _passages(self, featurizer: Featurizer, lines: bool = False) -> entities.Passages:
        return partial(self.reading.passages, featurizer, self.splitter, lines=lines)

    def extract(self, network: Network, texts: Sequence[str], lines: bool) -> list[list[Entity]]:
        def guesses(items: list[Any]) -> Iterator[Guess]:
            return self._guesses(network, network.featurizer.encode(items))

        passages = self._passages(network.featurizer, lines)
        return entities.find_entities(texts, passages, guesses, self.scheme)

    def read(self, X: Any, y: Any, name: str) -> Dataset:
        """It also takes texts, each with spans of its characters."""
        if y is not None and isinstance(y, Iterable):
            X, y = (self.rows(own, name, "a corpus, or a list of sentences") for own in (X, y))
            if all(isinstance(a, str) for a in X) and not any(isinstance(b, str) for b in y):
                X, y = entities.annotated_texts(X, y, name), None
        return super().read(X, y, name)

    def described(self, data: Dataset, rows: Sequence[Any], y: Sequence[Any]) -> Dataset:
        def is_marked(row: Any, given: Any) -> bool:
            return isinstance(row, Sentence) and row.spans is not None and given is row.labels

        if not all(map(is_marked, rows, y)):
            return data
        return data._replace(gold=list(map(entities.Marked, data.gold, rows)))

    def rows(self, data: Any, name: str, expected: str) -> list[Any]:
        return list(as_rows(data, name, expected))

    def items(self, data: Any) -> list[Any]:
        return as_sentences(data)

    def gold(self, item: Any, given: Any, first: Any) -> list[Label]:
        if given is None and item:
            raise ValueError("a tagger needs a label for each word")
        labels = as_labels([] if given is None else given, "labels")
        if len(labels) != len(item):
            raise ValueError(f"expected a label for each of {len(item)} words, got {len(labels)}")
        return labels

    def study(self, data: Dataset) -> Dataset:
        documents = entities.documents_of(data.gold)
        has_splitter = bool(self.classes) and self.reading.needs_splitter
        if self.reads_text and (documents or self.reading.needs_splitter):
            self.reading = READINGS["pieces"]
        if not documents:
            data = super().study(data)
            review_tags(data, self.settings.outside)
            return data
        spelled_outside(self.settings.outside, ["O"])  # the tags that spans become have no other
        if not has_splitter:
            self.splitter = Splitter.learn(itertools.chain.from_iterable(data.items), documents)
            self.raw_text = False
        self._splitter = self.splitter
        return entities.recut(data, self.splitter)

    def pose(self, data: Dataset) -> Dataset:
        settings = self.settings
        usual = settings.pretrained is None and settings.features == "characters"
        self.crf = usual if settings.crf is None else settings.crf
        self.loss = CrfLikelihood if self.crf else CrossEntropy
        data = data.select([i for i, words in enumerate(data.items) if words])
        classes = classes_of(data.gold, self.classes)
        gold = respelled(data.gold, classes)
        evidence = [*gold, *([label] for label in self.classes)]
        outside = spelled_outside(settings.outside, [*classes, settings.outside])
        if outside is None and self.scheme and self.scheme.name == "plain":
            outside = self.scheme.outside  # of a finished tagger, whose settings do not name it
        scheme = Scheme.of_sentences(evidence, outside)
        if scheme is None and entities.documents_of(data.gold):  # in which there is no span
            scheme = Scheme()
        data = super().pose(data._replace(gold=taught(gold, scheme) if scheme else gold))
        self.scheme = scheme or implied_scheme(self.classes)
        self.constrained = True
        if scheme and (further := self.reading.further_tags(data, self.classes, scheme)):
            self.classes = classes_of([list(further)], self.classes)
        return data

    def lessons(self, featurizer: Featurizer, data: Dataset) -> Examples:
        return self.reading.lessons(featurizer, data, self.scheme)

    def tests(self, featurizer: Featurizer, data: Dataset) -> Examples:
        """Spans of characters are scored on the passages that `extract` reads."""
        if not (documents := entities.documents_of(data.gold)):
            return self.lessons(featurizer, data)
        items, gold = entities.marked_passages(documents, self._passages(featurizer))
        return Examples(featurizer.encode(items), gold)

    def dev_score(self, network: Network, examples: Sequence[Any], gold: Gold) -> float:
        if not entities.documents_of(gold):
            return super().dev_score(network, examples, gold)
        return entities.score_passages(gold, network.answers(examples), self.scheme).span_f1 or 0.0

    def evaluate(self, network: Network, data: Dataset, weights: Array | None) -> Any:
        if not (documents := entities.documents_of(data.gold)):
            return super().evaluate(network, data, weights)
        found = self.extract(network, [own.text or "" for own in documents], lines=False)
        spans = [[Span(*entity[:3]) for entity in own] for own in found]
        return entities.score_spans(documents, spans, weights)

    def mistakes(self, network: Network, data: Dataset) -> Iterator[Mistake]:
        gold = respelled(data.gold, self.classes)
        for index, guess in enumerate(self.guesses(network, data.items)):
            for word, (right, found) in enumerate(zip(gold[index], guess.labels)):
                if right not in (found, IGNORED):
                    text = data.items[index][word]
                    yield Mistake(index, text, right, found, guess.confidences[word], word)

    def compare(self, gold: Gold, answers: list[Any], weights: Array | None) -> Scores:
        if self.scheme is None:
            return score(gold, answers, sample_weight=weights)
        return score(gold, answers, bio=True, outside=self.scheme.outside, sample_weight=weights)
