"""One label, or several, for each text."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ..._bridge.arrays import Array
from ..network.long import Reader
from ..tasks.classification import Classification
from .callers import is_called_by
from .labeller import Labeller


class Classifier(Labeller[Classification]):
    """Labels whole texts, which are strings or lists of words, or Pairs of them.

    classifier = Classifier().fit(["great stay", "dirty room"], [1, 0])
    classifier.predict(["a great room"])

    If each label is a list or a set, a text may have any number of labels.
    """

    _task_type = Classification
    _estimator_type = "classifier"

    @property
    def multi_label_(self) -> bool:
        """Whether `predict` gives a list of labels for each text."""
        return self._task().multi_label

    def predict(self, sentences: Any, *, long: str = "cut") -> list[Any]:
        """A label for each text or pair; or a list of them, if the model is multi-label.

        What is longer than a pretrained encoder reads is "cut", with a warning; an "error"; or read
        in "windows", and then gets the mean of their probabilities.
        """
        return self._shaped(self._task().decode(self._probabilities(sentences, long)))

    def predict_proba(self, sentences: Any, *, long: str = "cut") -> Array:
        """A (texts, classes) array of probabilities. A multi-label model's are independent."""
        return self._probabilities(sentences, long).take(self._order(), axis=1)

    def _probabilities(self, sentences: Any, long: str) -> Array:
        reader = Reader(self._fitted(), "probabilities", "texts", long)
        return reader.rows(self._task().items(sentences))

    def predict_with_confidence(self, sentences: Any, *, long: str = "cut") -> list[Any]:
        """What `predict` gives, with each label as a pair of it and its probability."""
        task = self._task()
        probabilities = self._probabilities(sentences, long)
        rows = zip(task.chosen(probabilities), probabilities)
        return self._shaped([[(task.classes[i], float(row[i])) for i in own] for own, row in rows])

    def _order(self) -> Sequence[int]:
        """A checkpoint's classes, or a warm start's, keep their places, on which callers rely.

        But scikit-learn's scorers take it for granted that they are sorted, and never check.
        """
        classes = self._task().classes
        ranks = sorted(range(len(classes)), key=lambda i: (isinstance(classes[i], str), classes[i]))
        places = list(range(len(classes)))
        return ranks if ranks != places and is_called_by("sklearn.metrics.") else places

    def _shaped(self, answers: list[list[Any]]) -> list[Any]:
        return answers if self.multi_label_ else [own[0] for own in answers]
