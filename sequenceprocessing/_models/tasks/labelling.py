"""What tagging and classification share: classes."""

from __future__ import annotations

import itertools
from abc import abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, cast

import numpy as np

from ..._bridge.arrays import Array
from ..._feedback import warn
from ..._text.labels import IGNORED, Label, as_labels
from ..._text.suspicions import suspicious_labels
from ...metrics import Scores
from ..data.dataset import Dataset, Gold
from ..data.labels import classes_of, name_of, numbered, respelled
from ..network.network import Network
from ..network.parts import Examples, Fields, Objective
from ..training.objectives import CrossEntropy
from .supervised import Supervised

SAMPLE = 256  # of the training examples, by which a collapse is found


class Mistake(NamedTuple):
    """A wrong answer, and the model's probability for it. A tagger's is for one `word`."""

    index: int  # type: ignore[assignment]
    text: Any
    gold: Any
    predicted: Any
    confidence: float
    word: int | None = None


class Labelling(Supervised):
    """Its outputs include "scores" and "probabilities", with a column for each class."""

    loss: type[CrossEntropy] = CrossEntropy
    classes: Sequence[Label] = ()
    multi_label = False

    def fields(self) -> Fields:
        return {"classes": self.classes, **super().fields()}

    def restore(self, fields: Fields) -> None:
        super().restore(fields)
        self.classes = as_labels(fields["classes"], "classes")

    def exported(self) -> Fields:
        return {"labels": self.classes}

    def study(self, data: Dataset) -> Dataset:
        if data.path is None:  # a file's reader has warned, with the line
            labels = itertools.chain.from_iterable(data.gold)
            for _, message in suspicious_labels(labels, of_words=self.source == "labels"):
                warn(message)
        return super().study(data)

    def pose(self, data: Dataset) -> Dataset:
        """The classes that it knew keep their places."""
        self.classes = classes_of(data.gold, self.classes)
        if IGNORED not in self.classes:
            data = data.select([i for i, own in enumerate(data.gold) if set(own) != {IGNORED}])
        if not self.classes:
            raise ValueError("corpus: no sentence has a label")
        if len(self.classes) == 1 and not self.multi_label:
            warn(f"every label is {self.classes[0]!r}, so the model can give no other")
        return data._replace(gold=respelled(data.gold, self.classes))

    def objective(self, data: Dataset) -> Objective:
        objective = self.loss(numbered(data.gold, self.classes), len(self.classes))
        class_weight = self.settings.class_weight
        by_class = objective.balance() if class_weight == "balanced" else np.ones(objective.count)
        if isinstance(class_weight, Mapping):
            names = list(map(name_of, self.classes))
            for label, weight in class_weight.items():
                if name_of(label) not in names:
                    raise ValueError(f"class_weight: {label!r} is not among {self.classes!r:.200}")
                by_class[names.index(name_of(label))] = weight
        if class_weight is not None or (data.weights != 1).any():
            objective.weigh(by_class, data.weights)
        return objective

    @abstractmethod
    def mistakes(self, network: Network, data: Dataset) -> Iterator[Mistake]: ...

    def shown(self, row: Any, text: Any) -> Any:
        """A mistake's text, as the user gave it in that row."""
        return text

    @abstractmethod
    def compare(self, gold: Gold, answers: list[Any], weights: Array | None) -> Scores: ...

    def scores(
        self, network: Network, examples: Sequence[Any], gold: Gold, weights: Array | None = None
    ) -> Scores:
        both = respelled(gold, self.classes), network.answers(examples)
        if IGNORED in self.classes:  # which the metrics would pass over
            both = cast(Any, [[list(map(str, own)) for own in side] for side in both])
        return self.compare(*both, weights)

    def dev_score(self, network: Network, examples: Sequence[Any], gold: Gold) -> float:
        """The span F1 where there are spans, and the accuracy where each has one label."""
        return self.scores(network, examples, gold).micro_f1 or 0.0

    def likelihoods(self, probabilities: Array, gold: Gold) -> Array:
        """A label that is no class is left out."""
        places = {label: place for place, label in enumerate(self.classes)}
        labels = itertools.chain.from_iterable(respelled(gold, self.classes))
        numbers = np.array([places.get(label, -1) for label in labels], np.int64)
        return np.asarray(probabilities[np.arange(len(numbers)), numbers][numbers >= 0])

    def _kinds(self, answers: Iterable[Sequence[Label]]) -> set[Any]:
        return set(map(tuple, answers) if self.multi_label else itertools.chain(*answers))

    def sole_answer(self, network: Network, lessons: Examples) -> Any:
        """It looks at a sample, and stops at the second answer, which usually comes at once."""
        order = np.random.default_rng(0).permutation(len(lessons.gold))[:SAMPLE].tolist()
        if len(self._kinds(lessons.gold[i] for i in order) - {IGNORED}) < 2:
            return None
        seen: set[Any] = set()
        for start in range(0, len(order), 8):
            some = [lessons.examples[i] for i in order[start : start + 8]]
            seen |= self._kinds(network.answers(some))
            if len(seen) > 1:
                return None
        return next(iter(seen), None)
