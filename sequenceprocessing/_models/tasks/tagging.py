"""A label for each word."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple, cast

import numpy as np

from ..._bridge.arguments import as_choice, as_flag, as_label
from ..._bridge.arrays import Array
from ..._feedback import warn
from ..._functions.neural.softmax import Softmax
from ..._functions.sequence.crf import CrfDecode
from ..._ir.node import Node
from ..._runtime.graph import Graph
from ..._text.labels import IGNORED, Label, as_labels
from ..._text.regrouping import all_tags, holders, joined, relabelled, tags_at
from ..._text.schemes import SCHEMES, Scheme, Span
from ..._text.sentences import Sentence
from ..._text.spans import annotated
from ..._text.splitting import Entity, Passage, Splitter
from ...layers import CRF
from ...metrics import Scores, score
from ..data.checking import as_rows
from ..data.dataset import Dataset, Gold
from ..data.labels import classes_of, implied_scheme, name_of, respelled, taught
from ..data.sentences import as_sentences
from ..network.network import Network
from ..network.parts import Backbone, Examples, Featurizer, Fields, Head, Outputs, Trunk
from ..settings import Settings
from ..training.objectives import CrfLikelihood, CrossEntropy
from .entities import Marked, placed, score_spans
from .labelling import Labelling
from .reading import READINGS, ByWords

CHARACTERS_AT_ONCE = 100_000


def by_sentence(packed: Any, lengths: Array) -> Iterator[Any]:
    start = 0
    for length in lengths.tolist():
        yield packed[start : start + length]
        start += length


class Guess(NamedTuple):
    """For each word of a sentence: its label, that one's probability, and those of all classes."""

    labels: list[Label]
    confidences: list[float]
    rows: Array


def _enough(passages: Iterator[tuple[int, Passage]]) -> Iterator[tuple[int, Passage]]:
    """The next passages, until they hold enough characters to be worth a pass."""
    size = 0
    for number, passage in passages:
        yield number, passage
        size += sum(map(len, passage.words))
        if size > CHARACTERS_AT_ONCE:
            return


def _annotated(texts: Sequence[str], spans: Sequence[Any], name: str) -> list[Sentence]:
    found: list[Sentence] = []
    try:
        found += map(annotated, texts, spans)
    except (ValueError, TypeError) as error:
        raise type(error)(f"{name}: text {len(found) + 1}: {error}") from None
    return found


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
        if self.reading.name != "words":
            fields.update(reading=self.reading.name, constrained=self.constrained)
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
        outside = self._outside(labels)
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
        if self.reading.name == "words":
            return featurizer.encode(items)
        cuts = [self.reading.regrouped(featurizer, words) for words in items]
        examples = featurizer.encode(
            [both[1].words if both else own for both, own in zip(cuts, items)]
        )
        for example, both in zip(examples, cuts):
            example.regrouped = both
        return examples

    def decode(self, *outputs: Array) -> Iterator[list[Label]]:
        return by_sentence(self.by_number[outputs[0]].tolist(), outputs[1])

    def finish(self, examples: Sequence[Any], answers: list[Any]) -> list[Any]:
        for place, example in enumerate(examples if self.reading.name != "words" else ()):
            if both := getattr(example, "regrouped", None):
                answers[place] = relabelled(answers[place], both[1], both[0], self.scheme)
        return answers

    def _guesses(self, network: Network, examples: Sequence[Any]) -> Iterator[Guess]:
        for labels, lengths, rows in network.run(examples, *self.answer, "probabilities"):
            confidences = by_sentence(rows[np.arange(len(labels)), labels].tolist(), lengths)
            yield from map(
                Guess, self.decode(labels, lengths), confidences, by_sentence(rows, lengths)
            )

    def guesses(self, network: Network, sentences: Iterable[Sequence[str]]) -> Iterator[Guess]:
        """A word that the model read as a part of another has that one's probabilities."""
        for examples in network.chunks(sentences):
            for example, guess in zip(examples, self._guesses(network, examples)):
                if both := getattr(example, "regrouped", None):
                    rows = holders(both[1], both[0])
                    (labels,) = self.finish([example], [guess.labels])
                    guess = Guess(labels, [guess.confidences[i] for i in rows], guess.rows[rows])
                yield guess

    def _passages(
        self, featurizer: Featurizer, text: str, lines: bool = False
    ) -> Iterator[Passage]:
        return self.reading.passages(featurizer, self.splitter, text, lines)

    def entities(self, network: Network, texts: Sequence[str], lines: bool) -> list[list[Entity]]:
        """Passages stream through the network, so memory does not grow with a document."""
        featurizer = network.featurizer
        passages = (
            (i, own)
            for i, text in enumerate(texts)
            for own in self._passages(featurizer, text, lines)
        )
        found: list[list[Entity]] = [[] for _ in texts]
        while some := list(_enough(passages)):
            guesses = self._guesses(network, featurizer.encode([own.words for _, own in some]))
            for (number, passage), guess in zip(some, guesses):
                for (label, start, end), words in placed(guess.labels, passage, self.scheme):
                    least = min(guess.confidences[words])
                    found[number].append(Entity(label, start, end, texts[number][start:end], least))
        return found

    def read(self, X: Any, y: Any, name: str) -> Dataset:
        """It also takes texts, each with spans of its characters."""
        if y is not None and isinstance(y, Iterable):
            X, y = (self.rows(own, name, "a corpus, or a list of sentences") for own in (X, y))
            if len(X) == len(y) and all(
                isinstance(a, str) and not isinstance(b, str) for a, b in zip(X, y)
            ):
                X, y = _annotated(X, y, name), None
        return super().read(X, y, name)

    def described(self, data: Dataset, rows: Sequence[Any], y: Sequence[Any]) -> Dataset:
        def is_marked(row: Any, given: Any) -> bool:
            return isinstance(row, Sentence) and row.spans is not None and given is row.labels

        if not all(map(is_marked, rows, y)):
            return data
        return data._replace(gold=list(map(Marked, data.gold, rows)))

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
        for label in labels:
            if name_of(label) == name_of(outside):
                return label
        raise ValueError(f"outside: no word has the label {outside!r}")

    def study(self, data: Dataset) -> Dataset:
        is_new = not self.classes
        if self.reads_text and (is_new or self.reading.name == "words"):
            self.reading = READINGS["pieces"]
        if not isinstance(data.gold[0], Marked):
            data = super().study(data)
            self._review(data)
            return data
        documents = [cast(Marked, own).document for own in data.gold]
        if is_new or self.reading.name == "text":
            self.reading = READINGS["pieces" if self.reads_text else "words"]
            self.splitter = Splitter.learn(itertools.chain.from_iterable(data.items), documents)
            self.raw_text = False
        self._splitter = self.splitter
        # It is taught the words that `extract` will give it.
        recut = [annotated(own.text or "", own.spans or (), self.splitter) for own in documents]
        gold: Gold = [Marked(own.labels or (), own) for own in recut]
        return data._replace(items=[own.words for own in recut], gold=gold)

    def _review(self, data: Dataset) -> None:
        labels: set[Label] = set().union(*data.gold) - {IGNORED}
        outside = self._outside(labels)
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
        scheme = Scheme.of_sentences(evidence, self._outside([*classes, settings.outside]))
        data = super().pose(data._replace(gold=taught(gold, scheme) if scheme else gold))
        self.scheme = scheme or implied_scheme(self.classes)
        self.constrained = True
        if scheme and self.reading.name != "words" and any(map(joined, data.items)):
            self.classes = classes_of([list(all_tags(self.classes, scheme))], self.classes)
        return data

    def lessons(self, featurizer: Featurizer, data: Dataset) -> Examples:
        items = list(data.items)
        gold = list(data.gold)
        for place, words in enumerate(data.items):
            if both := self.reading.regrouped(featurizer, words):
                items[place] = both[1].words
                gold[place] = relabelled(gold[place], *both, self.scheme)
        return Examples(featurizer.encode(items), gold)

    def tests(self, featurizer: Featurizer, data: Dataset) -> Examples:
        """Spans of characters are scored on the passages that `extract` reads."""
        if not isinstance(data.gold[0], Marked):
            return self.lessons(featurizer, data)
        items = []
        gold: Gold = []
        for document in (cast(Marked, own).document for own in data.gold):
            for passage in self._passages(featurizer, document.text or ""):
                items.append(passage.words)
                gold.append(
                    Marked(tags_at(passage.starts, document.spans or ()), document, passage)
                )
        return Examples(featurizer.encode(items), gold)

    def dev_score(self, network: Network, examples: Sequence[Any], gold: Gold) -> float:
        if not gold or not isinstance(gold[0], Marked):
            return super().dev_score(network, examples, gold)
        found: dict[int, tuple[Sentence, list[Span]]] = {}
        for own, labels in zip(cast("list[Any]", gold), network.answers(examples)):
            spans = found.setdefault(id(own.document), (own.document, []))[1]
            spans += (span for span, _ in placed(labels, own.passage, self.scheme))
        documents, answers = zip(*found.values())
        return score_spans(documents, answers, None).span_f1 or 0.0

    def evaluate(self, network: Network, data: Dataset, weights: Array | None) -> Scores:
        if not isinstance(data.gold[0], Marked):
            return super().evaluate(network, data, weights)
        documents = [cast(Marked, own).document for own in data.gold]
        found = self.entities(network, [own.text or "" for own in documents], lines=False)
        return score_spans(documents, [[Span(*x[:3]) for x in own] for own in found], weights)

    def compare(self, gold: Gold, answers: list[Any], weights: Array | None) -> Scores:
        if self.scheme is None:
            return score(gold, answers, sample_weight=weights)
        return score(gold, answers, bio=True, outside=self.scheme.outside, sample_weight=weights)
