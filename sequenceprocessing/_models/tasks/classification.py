"""One label, or several, for each text."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..._bridge.arguments import as_flag, as_label
from ..._bridge.arrays import Array
from ..._feedback import warn
from ..._functions.elementwise.activations import Sigmoid
from ..._functions.neural.softmax import Softmax
from ..._ir.node import Node
from ..._runtime.graph import Graph
from ..._text.labels import Label, as_label_set, is_label_set
from ..._text.suspicions import first_rating
from ...metrics import Scores, score
from ..data.dataset import Dataset, Gold
from ..data.labels import name_of, respelled
from ..network.parts import Backbone, Fields, Head, Outputs, Trunk
from ..training.objectives import BinaryCrossEntropy, CrossEntropy
from .labelling import Labelling
from .texts import OfTexts

PROBLEMS = ("single_label_classification", "multi_label_classification")  # as transformers says


def _is_several(given: Any) -> bool:
    return is_label_set(given) or isinstance(given, np.ndarray)


class Classification(OfTexts, Labelling):
    """If it is `multi_label`, each label is decided alone."""

    kind = "classifier"
    answer = ("probabilities",)

    def fields(self) -> Fields:
        return {**super().fields(), **({"multi_label": True} if self.multi_label else {})}

    def restore(self, fields: Fields) -> None:
        super().restore(fields)
        self.multi_label = as_flag(fields.get("multi_label", False), "multi_label")

    def adopt(self, labels: list[str], problem: str | None) -> None:
        if problem == "regression":
            raise ValueError("it gives a score, not a class; Regressor or Reranker loads it")
        self.restore({"classes": labels, "multi_label": problem == PROBLEMS[True]})

    def exported(self) -> Fields:
        return {**super().exported(), "problem_type": PROBLEMS[self.multi_label]}

    def trunk(self, backbone: Backbone) -> Trunk:
        return self.trunk_for(backbone, len(self.classes), exclusive=not self.multi_label)

    def build(self, g: Graph, head: Head, x: Node, lengths: Node) -> Outputs:
        outputs = head.scores(g, x, len(self.classes))
        squash = Sigmoid() if self.multi_label else Softmax()
        return {**outputs, "probabilities": squash(outputs["scores"])}

    def chosen(self, probabilities: Array) -> list[list[int]]:
        """The numbers of each text's labels."""
        if self.multi_label:
            return [np.flatnonzero(row).tolist() for row in probabilities > 0.5]
        return [[best] for best in probabilities.argmax(1).tolist()]

    def decode(self, *outputs: Array) -> Gold:
        return [[self.classes[i] for i in own] for own in self.chosen(*outputs)]

    def gold(self, item: Any, given: Any, first: Any) -> list[Label]:
        if given is None:
            raise ValueError("a classifier needs a label for each sentence")
        if _is_several(given) != _is_several(first):
            expected = "a list of labels" if _is_several(first) else "one label"
            raise TypeError(f"expected {expected}, as the first sentence has, got {given!r:.40}")
        if isinstance(given, (float, np.floating)) and given % 1 > 0:
            raise TypeError(f"expected a class, got {given!r}; a Regressor learns numbers")
        if not _is_several(first):
            return [as_label(given, "the label")]
        labels = as_label_set(given, "labels")
        if isinstance(given, np.ndarray) and len(given) > 1 and set(labels) <= {0, 1}:
            raise ValueError(f"expected a list of labels, got a row of indicators, {given!r:.40}")
        return labels

    def described(self, data: Dataset, rows: Sequence[Any], y: Sequence[Any]) -> Dataset:
        return super().described(data, rows, y)._replace(multi_label=_is_several(y[0]))

    def study(self, data: Dataset) -> Dataset:
        if (rating := first_rating(label for own in data.gold for label in own)) is not None:
            warn(
                f"labels such as {rating!r} look like ratings, but each is a class; "
                "a Regressor learns numbers (--task regressor)"
            )
        return super().study(data)

    def strata(self, data: Dataset) -> Sequence[Any]:
        return [sorted(map(name_of, labels)) for labels in data.gold]

    def pose(self, data: Dataset) -> Dataset:
        self.settings.refuse(["outside"], "a classifier has no spans")
        if self.classes and self.multi_label != data.multi_label:
            expected = "a list of labels" if self.multi_label else "one label"
            raise ValueError(f"warm_start: the present weights are for {expected} for each text")
        self.multi_label = data.multi_label
        self.loss = BinaryCrossEntropy if self.multi_label else CrossEntropy
        return super().pose(data)

    def compare(self, gold: Gold, answers: list[Any], weights: Array | None) -> Scores:
        several = self.multi_label or any(len(own) != 1 for own in gold)
        return score(gold, answers, bio=False, multilabel=several, sample_weight=weights)

    def likelihoods(self, probabilities: Array, gold: Gold) -> Array:
        if not self.multi_label:
            return super().likelihoods(probabilities, [g if len(g) == 1 else [None] for g in gold])
        present = [
            [label in own for label in self.classes] for own in respelled(gold, self.classes)
        ]
        return np.where(present, probabilities, 1 - probabilities)
