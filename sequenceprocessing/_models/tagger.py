"""A label for each word."""

from __future__ import annotations

import warnings
from collections.abc import Iterable, Sequence
from typing import Any, cast

from .._bridge.arguments import as_instance
from .._bridge.arrays import Array
from .._text.labels import Label
from .._text.schemes import Scheme, Span
from .._text.sentences import Sentence
from .._text.splitting import Entity
from ..metrics import Scores, score
from .classes import Gold, Task, classes_of, name_of, taught
from .extraction import entities
from .heads import WordLabels, by_sentence
from .inputs import as_column, as_rows, as_sentences
from .intake import WordIntake
from .labeller import Labeller
from .network import Batches, Network
from .settings import Settings
from .supervision import Labelled


def _labels(head: WordLabels, batches: Batches) -> Gold:
    return [own for _, outputs in batches for own in head.chosen(*outputs)]


class Tagger(Labeller):
    """Labels each word of a sentence. Threads may share one, and it can be pickled.

    tagger = Tagger().fit(read_corpus("train.conllu"))
    tagger.predict([["show", "me", "flights"]])
    tagger.extract("We left Oslo.")
    """

    _kind = "tagger"
    _new_intake = WordIntake

    def _head(self) -> WordLabels:
        return cast(WordLabels, self._fitted().head)

    @property
    def scheme_(self) -> Scheme | None:
        """How the labels mark spans: a `name` such as "BIO", and the `outside` label. Or None."""
        return self._head().scheme

    @property
    def has_spans(self) -> bool:
        """Whether the labels mark spans of words, as B-LOC and I-LOC do."""
        return self.scheme_ is not None

    def predict(self, sentences: Any) -> list[list[Any]]:
        """A list of labels for each list of words. BIO-like labels are always well formed."""
        network = self._network or self._fitted()
        head: Any = network.head
        checked = as_sentences(sentences)
        if len(checked) == 1:  # a server's call, in which every step of Python shows
            return [head.by_number[network.answer(checked)[0]].tolist()]
        return _labels(head, network.run(checked, "labels", "lengths"))

    def predict_proba(self, sentences: Any) -> list[Array]:
        """For each sentence, a (words, classes) array of probabilities."""
        batches = self._fitted().run(as_sentences(sentences), "probabilities", "lengths")
        return [own for _, outputs in batches for own in by_sentence(*outputs)]

    def predict_with_confidence(self, sentences: Any) -> list[list[tuple[Any, float]]]:
        """What `predict` gives, with the probability of each label."""
        answers = self._head().with_confidence(self._fitted(), as_sentences(sentences))
        return [list(zip(labels, confidences)) for labels, confidences in answers]

    def predict_spans(self, sentences: Any) -> list[list[Span]]:
        """For each sentence, its spans as (label, start, end)."""
        scheme = self.scheme_
        if scheme is None:
            raise ValueError("spans need BIO-like labels, such as B-LOC, or outside=; use predict")
        return [scheme.spans(labels) for labels in self.predict(sentences)]

    def extract(self, texts: Any) -> Any:
        """The entities of a document; or, given several documents, a list for each.

        `text[entity.start : entity.end]` is an entity, and its confidence is that of its least sure
        word. If the labels mark no spans, as parts of speech do not, each word is an entity.
        """
        is_one = isinstance(texts, str)
        documents = [texts] if is_one else as_rows(as_column(texts), "a text, or a list of texts")
        documents = [
            own.text if isinstance(own, Sentence) and own.text is not None else own
            for own in documents
        ]
        for number, document in enumerate(documents, 1):
            as_instance(document, f"text {number}", str)
        found: list[list[Entity]]
        found = entities(self._fitted(), self._head(), self.splitter_, documents)
        return found[0] if is_one else found

    def _outside(self, labels: Iterable[Label]) -> Label:
        """The setting, written as `labels` write it: a command line's "0" may be the integer."""
        outside = self._settings.outside
        if outside is None:
            return None
        return next((label for label in labels if name_of(label) == name_of(outside)), outside)

    def _check(self, data: Labelled, path: str | None) -> None:
        labels: set[Label] = set().union(*data.gold)
        outside = self._outside(labels)
        if outside is not None and outside not in labels:
            raise ValueError(f"outside: no word has the label {outside!r}")
        scheme = Scheme.of_classes(labels, outside)
        unmarked = scheme is None and "O" in labels and len(labels) > 1
        if unmarked and 2 * sum(own.count("O") for own in data.gold) > sum(map(len, data.gold)):
            warnings.warn(
                "most labels are 'O', but none is a tag such as B-LOC; "
                "for spans, give outside='O' (--outside O)",
                stacklevel=3,
            )
        if scheme is None or path is not None:  # a file's reader has warned, with the line
            return
        for label, (sentence, word) in scheme.first_strays(data.gold).items():
            taken = repr(scheme.outside) if scheme.means_outside(label) else "a label of no span"
            warnings.warn(
                f"sentence {sentence + 1}, word {word + 1}: the label {label!r} is not a tag such "
                f"as B-LOC, and is taken as {taken}",
                stacklevel=3,
            )

    def _configure(self, given: Settings) -> None:
        if given.encoder == "bag" or given.ngrams:
            name = "ngrams" if given.ngrams else "encoder"
            raise ValueError(f"{name}: a bag of n-grams labels whole texts, so use a Classifier")
        super()._configure(given)

    def _wants_crf(self) -> bool:
        settings = self._settings
        if settings.crf is not None:
            return settings.crf
        return settings.pretrained is None and settings.features == "characters"

    def _posed(self, data: Labelled, known: Sequence[Label]) -> tuple[Labelled, Task]:
        data = data.select([i for i, words in enumerate(data.items) if words])
        data, task = super()._posed(data, known)
        evidence = [*data.gold, *([label] for label in known)]
        scheme = Scheme.of_sentences(evidence, self._outside(task.classes))
        task = task._replace(crf=self._wants_crf())
        if scheme is None:
            return data, task
        gold = taught(data.gold, scheme)
        task = task._replace(classes=classes_of(gold, known), scheme=scheme)
        return data._replace(gold=gold), task

    def _scores(
        self, network: Network, examples: Sequence[Any], gold: Gold, weights: Array | None = None
    ) -> Scores:
        head = cast(WordLabels, network.head)
        predicted = _labels(head, network.run_examples(examples, "labels", "lengths"))
        if head.scheme is None:
            return score(gold, predicted, sample_weight=weights)
        return score(gold, predicted, bio=True, outside=head.scheme.outside, sample_weight=weights)
