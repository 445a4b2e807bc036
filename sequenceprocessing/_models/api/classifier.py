"""One label, or several, for each text."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from ..._bridge.arguments import as_flag, as_integer
from ..._bridge.arrays import Array
from ..._files.container import Path
from ..._text.sentences import as_strings
from ..network.long import Reader
from ..network.network import Network
from ..network.parts import Fields
from ..tasks.classification import Classification
from .callers import is_called_by
from .labeller import Labeller

if TYPE_CHECKING:
    from .embedder import Embedder

Self = TypeVar("Self", bound="Classifier")


class Classifier(Labeller[Classification]):
    """Labels whole texts, which are strings or lists of words, or Pairs of them.

    classifier = Classifier().fit(["great stay", "dirty room"], [1, 0])
    classifier.predict(["a great room"])

    If each label is a list or a set, a text may have any number of labels.
    """

    _task_type = Classification
    _estimator_type = "classifier"

    @classmethod
    def zero_shot(
        cls: type[Self],
        name: Path | Embedder | Classifier,
        labels: Any,
        unlabelled: Any = None,
        template: str | None = None,
        multi_label: bool = False,
    ) -> Self:
        """A classifier from the `labels` alone: a list of names, or a dict of descriptions.

        `name` is a checkpoint; or a loaded model, whose weights are then shared and not copied. A
        classifier of inference (NLI) judges by entailment. Any other encoder judges by its vectors,
        and learns much from `unlabelled` texts, like those that it is to meet. `template` is the
        text around each label, such as "This example is {}.", the default for entailment.
        """
        from .zero_shot import zero_shot

        network = zero_shot(name, labels, unlabelled, template, as_flag(multi_label, "multi_label"))
        model = object.__new__(cls)
        Classifier.__init__(model, **vars(network.task.settings))
        model._take(network)
        return model

    @property
    def multi_label_(self) -> bool:
        """Whether `predict` gives a list of labels for each text."""
        return self._task().multi_label

    @property
    def can_reject_(self) -> bool:
        """Whether it knows how familiar its own kind of text is, as `reject` needs."""
        return self._task().familiarity is not None

    def predict(
        self, sentences: Any, *, long: str = "cut", reject: float | None = None
    ) -> list[Any]:
        """A label for each text or pair; or a list of them, if the model is multi-label.

        What is longer than a pretrained encoder reads is "cut", with a warning; an "error"; or read
        in "windows", and then gets the mean of their probabilities. With `reject=0.05`, the answer
        is None for a text that is less familiar than all but 5% of those of the model's classes.
        """
        probabilities, rejected = self._judged(sentences, long, reject)
        return _without(rejected, self._shaped(self._task().decode(probabilities)))

    def predict_proba(self, sentences: Any, *, long: str = "cut") -> Array:
        """A (texts, classes) array of probabilities. A multi-label model's are independent."""
        return self._judged(sentences, long, None)[0].take(self._order(), axis=1)

    def predict_with_confidence(
        self, sentences: Any, *, long: str = "cut", reject: float | None = None
    ) -> list[Any]:
        """What `predict` gives, with each label as a pair of it and its probability."""
        probabilities, rejected = self._judged(sentences, long, reject)
        answers = self._paired(self._task().chosen(probabilities), probabilities)
        return _without(rejected, self._shaped(answers))

    def predict_top(
        self, sentences: Any, k: int = 3, *, long: str = "cut", reject: float | None = None
    ) -> list[Any]:
        """For each text, its `k` likeliest labels as `(label, probability)`, best first."""
        count = as_integer(k, "k", 1)
        probabilities, rejected = self._judged(sentences, long, reject)
        best = np.argsort(-probabilities, axis=1, kind="stable")[:, :count]
        return _without(rejected, self._paired(best.tolist(), probabilities))

    def _judged(self, sentences: Any, long: str, reject: float | None) -> tuple[Array, list[int]]:
        """The probabilities, and the places of the texts to reject, from one reading."""
        network, task = self._fitted(), self._task()
        rejection = task.rejection(reject)
        items = task.items(sentences)
        rows = Reader(network, rejection.output, "texts", long).rows(items)
        return rejection.split(network, items, rows)

    def _paired(self, chosen: list[list[int]], probabilities: Array) -> list[list[Any]]:
        classes = self._task().classes
        rows = zip(chosen, probabilities)
        return [[(classes[i], float(row[i])) for i in own] for own, row in rows]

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

    def state_dict(self) -> dict[str, Array]:
        """Copies of the weights, by name."""
        return {name: own.fetch() for name, own in self._fitted().tensors().items()}

    def to_onnx(self, path: Path) -> None:
        self._task().require_head("to_onnx")
        super().to_onnx(path)

    def _earlier(self, warm_start: bool) -> Network | None:
        if earlier := super()._earlier(warm_start):
            self._task().require_head("warm_start")
        return earlier

    def _restore(
        self,
        fields: Fields,
        tensors: Mapping[str, Any],
        precision: str,
        max_length: int | None = None,
    ) -> None:
        if "entailment" not in fields:
            return super()._restore(fields, tensors, precision, max_length)
        from ..teaching.entailment import entailing

        own = fields["entailment"]
        of_judge = {**fields, "classes": own["classes"], "form": "pairs"}
        super()._restore(of_judge, tensors, precision, max_length)
        self._take(entailing(self._fitted(), fields, as_strings(own["hypotheses"], "hypotheses")))


def _without(rejected: list[int], answers: list[Any]) -> list[Any]:
    for place in rejected:
        answers[place] = None
    return answers
