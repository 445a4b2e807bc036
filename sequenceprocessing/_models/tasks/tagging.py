"""A label for each word."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from ..._bridge.arguments import as_choice, as_flag, as_label
from ..._bridge.arrays import Array
from ..._feedback import warn
from ..._functions.neural.softmax import Softmax
from ..._functions.sequence.crf import CrfDecode
from ..._ir.node import Node
from ..._runtime.graph import Graph
from ..._text.labels import Label, as_labels, composed
from ..._text.schemes import SCHEMES, Scheme, Span
from ..._text.splitting import Entity
from ...layers import CRF
from ...metrics import Scores, score
from ..data.checking import as_rows
from ..data.dataset import Dataset, Gold
from ..data.labels import classes_of, implied_scheme, name_of, respelled, taught
from ..data.sentences import as_sentences
from ..network.network import Network
from ..network.parts import Backbone, Fields, Head, Outputs, Trunk
from ..settings import Settings
from ..training.objectives import CrfLikelihood, CrossEntropy
from .labelling import Labelling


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

    def __init__(self, settings: Settings, reads_text: bool = True) -> None:
        if settings.encoder == "bag" or settings.ngrams:
            name = "ngrams" if settings.ngrams else "encoder"
            raise ValueError(f"{name}: a bag of n-grams labels whole texts, so use a Classifier")
        super().__init__(settings, reads_text)

    def fields(self) -> Fields:
        fields = super().fields()
        if self.scheme != implied_scheme(self.classes):
            fields["scheme"] = self.scheme
        return {**fields, "crf": True} if self.crf else fields

    def restore(self, fields: Fields) -> None:
        super().restore(fields)
        self.crf = as_flag(fields.get("crf", False), "crf")
        self.scheme = implied_scheme(self.classes)
        if "scheme" in fields:
            name, outside = fields["scheme"]
            self.scheme = Scheme(as_choice(name, "scheme", SCHEMES), as_label(outside, "scheme"))

    def adopt(self, labels: list[str], problem: str | None) -> None:
        super().adopt(labels, problem)
        self.scheme = Scheme.of_classes(labels) or self.scheme

    def exported(self) -> Fields:
        if self.crf:
            raise ValueError("save_pretrained: transformers has no CRF head; use save")
        return super().exported()

    def trunk(self, backbone: Backbone) -> Trunk:
        return backbone.for_words(len(self.classes), self.crf * len(self.classes) ** 2)

    def build(self, g: Graph, head: Head, x: Node, lengths: Node) -> Outputs:
        self.by_number = np.array(self.classes, object)
        scores = head.scores(g, x, len(self.classes))["scores"]
        table = None if self.scheme is None else self.scheme.allowed(self.classes)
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

    def decode(self, *outputs: Array) -> Iterator[list[Label]]:
        return by_sentence(self.by_number[outputs[0]].tolist(), outputs[1])

    def with_confidence(
        self, network: Network, sentences: Iterable[Sequence[str]]
    ) -> Iterator[tuple[list[Label], list[float]]]:
        """Each sentence's labels, and the probability of each."""
        for labels, lengths, rows in network.stream(sentences, *self.answer, "probabilities"):
            confidences = rows[np.arange(len(labels)), labels].tolist()
            yield from zip(self.decode(labels, lengths), by_sentence(confidences, lengths))

    def entities(self, network: Network, documents: Sequence[str]) -> list[list[Entity]]:
        """Sentences stream through the network, so memory does not grow with a document."""
        split = self.splitter.sentences
        passages = ((i, own) for i, document in enumerate(documents) for own in split(document))
        ahead, behind = itertools.tee(passages)
        answers = self.with_confidence(network, (list(map(composed, p.words)) for _, p in ahead))
        found: list[list[Entity]] = [[] for _ in documents]
        for (labels, confidences), (number, passage) in zip(answers, behind):
            if self.scheme is None:
                spans = [Span(label, i, i + 1) for i, label in enumerate(labels)]
            else:
                spans = self.scheme.spans(labels)
            for label, first, after in spans:
                start = passage.starts[first]
                end = passage.ends[after - 1]
                text = documents[number][start:end]
                found[number].append(Entity(label, start, end, text, min(confidences[first:after])))
        return found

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

    def _outside(self, labels: Iterable[Label]) -> Label:
        """The setting, written as `labels` write it: a command line's "0" may be the integer."""
        outside = self.settings.outside
        if outside is None:
            return None
        return next((label for label in labels if name_of(label) == name_of(outside)), outside)

    def study(self, data: Dataset) -> None:
        super().study(data)
        labels: set[Label] = set().union(*data.gold)
        outside = self._outside(labels)
        if outside is not None and outside not in labels:
            raise ValueError(f"outside: no word has the label {outside!r}")
        scheme = Scheme.of_classes(labels, outside)
        unmarked = scheme is None and "O" in labels and len(labels) > 1
        if unmarked and 2 * sum(own.count("O") for own in data.gold) > sum(map(len, data.gold)):
            warn(
                "most labels are 'O', but none is a tag such as B-LOC; "
                "for spans, give outside='O' (--outside O)"
            )
        if scheme is None or data.path is not None:  # a file's reader has warned, with the line
            return
        for label, (sentence, word) in scheme.first_strays(data.gold).items():
            taken = repr(scheme.outside) if scheme.means_outside(label) else "a label of no span"
            warn(
                f"sentence {sentence + 1}, word {word + 1}: the label {label!r} is not a tag such "
                f"as B-LOC, and is taken as {taken}"
            )

    def pose(self, data: Dataset) -> Dataset:
        settings = self.settings
        usual = settings.pretrained is None and settings.features == "characters"
        self.crf = usual if settings.crf is None else settings.crf
        self.loss = CrfLikelihood if self.crf else CrossEntropy
        data = data.select([i for i, words in enumerate(data.items) if words])
        classes = classes_of(data.gold, self.classes)
        gold = respelled(data.gold, classes)
        evidence = [*gold, *([label] for label in self.classes)]
        scheme = Scheme.of_sentences(evidence, self._outside(classes))
        data = super().pose(data._replace(gold=taught(gold, scheme) if scheme else gold))
        self.scheme = scheme or implied_scheme(self.classes)
        return data

    def compare(self, gold: Gold, answers: list[Any], weights: Array | None) -> Scores:
        if self.scheme is None:
            return score(gold, answers, sample_weight=weights)
        return score(gold, answers, bio=True, outside=self.scheme.outside, sample_weight=weights)
