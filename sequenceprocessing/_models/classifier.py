"""One label, or several, for each text."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, cast

from .._bridge.arrays import Array
from .._text.labels import Label
from ..metrics import Scores, score
from .classes import Gold, Task
from .heads import TextLabel, TextLabels
from .intake import TextIntake
from .labeller import Labeller
from .network import Network
from .settings import Settings
from .supervision import Labelled


class Classifier(Labeller):
    """Labels whole texts, which are strings or lists of words. It is used like a Tagger.

    classifier = Classifier().fit(["great stay", "dirty room"], [1, 0])
    classifier.predict(["a great room"])

    If each label is a list or a set, a text may have any number of labels.
    """

    _kind = "classifier"
    _new_intake = TextIntake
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
        return self._fitted().gather(self._intake().items(sentences), "probabilities")[0]

    def predict_with_confidence(self, sentences: Any) -> list[Any]:
        """What `predict` gives, with each label as a pair of it and its probability."""
        head = cast(TextLabel, self._fitted().head)
        probabilities = self.predict_proba(sentences)
        rows = zip(head.chosen(probabilities), probabilities)
        return self._shaped([[(head.classes[i], float(row[i])) for i in own] for own, row in rows])

    def _shaped(self, answers: list[list[Any]]) -> list[Any]:
        return answers if self.multi_label_ else [own[0] for own in answers]

    def _configure(self, given: Settings) -> None:
        if given.crf:
            raise ValueError("crf: it joins the labels of neighbouring words, so use a Tagger")
        super()._configure(given)

    def _posed(self, data: Labelled, known: Sequence[Label]) -> tuple[Labelled, Task]:
        if self._settings.outside is not None:
            raise ValueError("outside: a classifier has no spans, so it would have no effect")
        if known and self.multi_label_ != data.multi_label:
            expected = "a list of labels" if self.multi_label_ else "one label"
            raise ValueError(f"warm_start: the present weights are for {expected} for each text")
        return super()._posed(data, known)

    def _scores(
        self, network: Network, examples: Sequence[Any], gold: Gold, weights: Array | None = None
    ) -> Scores:
        head = cast(TextLabel, network.head)
        predicted = [
            [head.classes[i] for i in own]
            for _, (probabilities,) in network.run_examples(examples, "probabilities")
            for own in head.chosen(probabilities)
        ]
        several = isinstance(head, TextLabels) or any(len(own) != 1 for own in gold)
        return score(gold, predicted, bio=False, multilabel=several, sample_weight=weights)
