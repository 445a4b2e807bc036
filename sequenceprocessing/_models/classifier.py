"""One label, or several, for each text."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any, cast

import numpy as np

from .._bridge.arrays import Array
from .._text.labels import Label, as_label, as_label_set, is_label_set
from .._text.sentences import Sentence
from ..metrics import Scores, score
from .classes import Gold, Task
from .heads import TextLabel, TextLabels
from .inputs import Reading, as_column, as_rows, as_words
from .labeller import Labeller, family_of
from .network import Network
from .settings import Settings
from .supervision import Labelled


def _is_several(given: Any) -> bool:
    return is_label_set(given) or isinstance(given, np.ndarray)


class Classifier(Labeller):
    """Labels whole texts, which are strings or lists of words. It is used like a Tagger.

    classifier = Classifier().fit(["great stay", "dirty room"], [1, 0])
    classifier.predict(["a great room"])

    If each label is a list or a set, a text may have any number of labels.
    """

    _kind = "classifier"
    _source = "label"
    _estimator_type = "classifier"

    @property
    def multi_label_(self) -> bool:
        """Whether `predict` gives a list of labels for each text."""
        return isinstance(self._fitted().head, TextLabels)

    def predict(self, sentences: Any) -> list[Any]:
        """A label for each text; or a list of them, if the model is multi-label."""
        head = cast(TextLabel, self._fitted().head)
        chosen = head.chosen(self.predict_proba(sentences))
        return self._shaped([[head.classes[i] for i in own] for own in chosen])

    def predict_proba(self, sentences: Any) -> Array:
        """A (texts, classes) array of probabilities. A multi-label model's are independent."""
        network = self._fitted()
        items = self._items(sentences, self._trained_with, self._reading())
        return network.gather(items, "probabilities")[0]

    def predict_with_confidence(self, sentences: Any) -> list[Any]:
        """What `predict` gives, with each label as a pair of it and its probability."""
        head = cast(TextLabel, self._fitted().head)
        probabilities = self.predict_proba(sentences)
        rows = zip(head.chosen(probabilities), probabilities)
        return self._shaped([[(head.classes[i], float(row[i])) for i in own] for own, row in rows])

    def _shaped(self, answers: list[list[Any]]) -> list[Any]:
        return answers if self.multi_label_ else [own[0] for own in answers]

    def _rows(self, data: Any, expected: str) -> list[Any]:
        return as_rows(as_column(data), expected)

    def _items(self, rows: Any, settings: Settings, reading: Reading) -> list[Any]:
        reads_text = family_of(settings).reads_text
        items: list[Any] = []
        for row in self._rows(rows, "a list of texts, or of sentences as lists of words"):
            if isinstance(row, Sentence) and (reads_text or reading.raw_text):
                row = row.text or row
            if isinstance(row, str):
                split = reading.splitter.words
                items.append(str(row) if reads_text else as_words(split(row), len(items)))
            elif not isinstance(row, (Iterable, Sentence)):
                raise TypeError(f"text {len(items) + 1}: expected a string or words, got {row!r}")
            else:
                items.append(as_words(row, len(items)))
        return items

    def _is_raw(self, row: Any) -> bool:
        return isinstance(row, str) or (isinstance(row, Sentence) and row.text is not None)

    def _is_multi_label(self, y: Sequence[Any]) -> bool:
        return bool(y) and _is_several(y[0])

    def _gold(self, item: Any, given: Any, multi_label: bool) -> list[Any]:
        if given is None:
            raise ValueError("a classifier needs a label for each sentence")
        if _is_several(given) != multi_label:
            expected = "a list of labels" if multi_label else "one label"
            raise TypeError(f"expected {expected}, as the first sentence has, got {given!r:.40}")
        if not multi_label:
            return [as_label(given, "the label")]
        labels = as_label_set(given, "labels")
        is_row = len(labels) < len(given) or (isinstance(given, np.ndarray) and len(given) > 1)
        if is_row and set(labels) <= {0, 1}:
            raise ValueError(f"expected a list of labels, got a row of indicators, {given!r:.40}")
        return labels

    def _posed(self, data: Labelled, known: Sequence[Label]) -> tuple[Labelled, Task]:
        if self._settings.outside is not None:
            raise ValueError("outside: a classifier has no spans, so it would have no effect")
        if known and self.multi_label_ != data.multi_label:
            expected = "a list of labels" if self.multi_label_ else "one label"
            raise ValueError(f"warm_start: the present weights are for {expected} for each text")
        return super()._posed(data, known)

    def _scores(self, network: Network, examples: Sequence[Any], gold: Gold) -> Scores:
        head = cast(TextLabel, network.head)
        predicted = [
            [head.classes[i] for i in own]
            for _, (probabilities,) in network.run_examples(examples, "probabilities")
            for own in head.chosen(probabilities)
        ]
        several = isinstance(head, TextLabels) or any(len(own) != 1 for own in gold)
        return score(gold, predicted, bio=False, multilabel=several)
