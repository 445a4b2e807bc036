"""One label, or several, for each text."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, cast

import numpy as np

from .._bridge.arrays import Array
from .._text.sentences import Sentence
from ..metrics import Scores, score
from .heads import TextLabel, TextLabels
from .inputs import as_column, as_rows, as_words
from .labeller import Labeller, family_of
from .labels import Gold, as_label, names_of
from .network import Network
from .settings import Settings

SEVERAL = (list, tuple, set, frozenset, np.ndarray)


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
        return network.gather(self._items(sentences, self._trained_with), "probabilities")[0]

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

    def _items(self, rows: Any, settings: Settings) -> list[Any]:
        reads_text = family_of(settings).reads_text
        items: list[Any] = []
        for row in self._rows(rows, "a list of texts, or of sentences as lists of words"):
            if reads_text and isinstance(row, Sentence):
                row = getattr(row, "text", None) or row
            if isinstance(row, str):
                items.append(str(row) if reads_text else as_words(row.split(), len(items)))
            elif row is None or isinstance(row, (int, float)):
                raise TypeError(f"text {len(items) + 1}: expected a string or words, got {row!r}")
            else:
                items.append(as_words(row, len(items)))
        return items

    def _is_multi_label(self, y: Sequence[Any]) -> bool:
        return bool(y) and isinstance(y[0], SEVERAL)

    def _gold(self, item: Any, given: Any, multi_label: bool) -> list[Any]:
        if given is None:
            raise ValueError("a classifier needs a label for each sentence")
        if isinstance(given, SEVERAL) != multi_label:
            expected = "a list of labels" if multi_label else "one label"
            raise TypeError(f"expected {expected}, as the first sentence has, got {given!r:.40}")
        if not multi_label:
            return [as_label(given)]
        labels = list(map(as_label, given))
        distinct = list(dict.fromkeys(labels))
        if len(distinct) < len(labels) and set(distinct) <= {0, 1}:
            raise ValueError(f"expected the labels themselves, got the indicators {labels!r:.40}")
        return distinct

    def _scores(self, network: Network, examples: Sequence[Any], gold: Gold) -> Scores:
        head = cast(TextLabel, network.head)
        predicted = [
            [head.names[i] for i in own]
            for _, (probabilities,) in network.run_examples(examples, "probabilities")
            for own in head.chosen(probabilities)
        ]
        return score(names_of(gold), predicted, bio=False)
