"""What Tagger and Classifier share: labels, and being scored on them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, TypeVar

from ..._text.labels import Label
from ...metrics import Scores
from ..data.labels import Classes
from ..network.parts import Fields
from ..settings import OF_VERSION_1
from ..tasks.labelling import Labelling, Mistake
from .learner import Learner

T = TypeVar("T", bound=Labelling)


class Labeller(Learner[T]):
    def evaluate(self, corpus: Any, y: Any = None, *, sample_weight: Any = None) -> Scores:
        """Scores the model. A gold label that training never saw counts as a miss."""
        scores: Scores = self._evaluate(corpus, y, sample_weight)
        return scores

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """The span F1 if the labels mark spans, and otherwise the accuracy."""
        scores = self.evaluate(X, y, sample_weight=sample_weight)
        return scores.accuracy if scores.span_f1 is None else scores.span_f1

    def errors(self, corpus: Any, y: Any = None) -> list[Mistake]:
        """The wrong answers, surest first. At the top, it is often the given label that is wrong.

        Each has its sentence's `index`, the `text`, the `gold` and `predicted` labels, and the
        `confidence`. For a tagger, `text` is a word, and `word` its place in the sentence.
        """
        task = self._task()
        rows = corpus if hasattr(corpus, "path") else task.rows(corpus, "corpus", "sentences")
        found = task.mistakes(self._fitted(), task.read(rows, y, "corpus"))
        shown = (own._replace(text=task.shown(rows[own.index], own.text)) for own in found)
        return sorted(shown, key=lambda own: -own.confidence)

    @property
    def classes_(self) -> list[Label]:
        """The labels, in the order of `predict_proba`'s columns."""
        return Classes(self._task().classes[i] for i in self._order())

    def _order(self) -> Sequence[int]:
        return range(len(self._task().classes))

    def _version(self, fields: Fields) -> int:
        is_first = (
            fields.keys() == {"settings", "vocabulary", "classes"}
            and fields["settings"].keys() == OF_VERSION_1
            and fields["vocabulary"].keys() == {"words", "buckets"}
            and all(isinstance(label, str) for label in fields["classes"])
        )
        return 1 if is_first else super()._version(fields)
