"""One label, or several, for each text."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from ..._bridge.arguments import as_flag, as_label, as_real
from ..._bridge.arrays import Array
from ..._feedback import warn
from ..._functions.elementwise.activations import Sigmoid
from ..._functions.neural.softmax import Softmax
from ..._functions.structure.rearrange import Concat
from ..._ir.node import Node
from ..._runtime.graph import Graph
from ..._text.labels import IGNORED, Label, as_label_set, is_label_set
from ..._text.sentences import Sentence
from ..._text.suspicions import first_rating
from ...metrics import Scores, score
from ..data.dataset import Dataset, Gold
from ..data.labels import name_of, respelled
from ..network.long import Reader
from ..network.network import Network
from ..network.parts import Backbone, Examples, Fields, Head, Outputs, Trunk
from ..training.objectives import BinaryCrossEntropy, CrossEntropy
from .familiarity import Familiarity, Frozen, Rejection, Space, Spelling, crossed, sample, sums_of
from .labelling import Labelling, Mistake
from .texts import OfTexts

PROBLEMS = ("single_label_classification", "multi_label_classification")  # as transformers says
LEAST_DEV = 100  # texts that show how familiar a tuned encoder finds new ones
ANSWERS = ("scores", "probabilities")  # each is also an output with "pooled" beside it


def squashed(scores: Array, multi_label: bool = False) -> Array:
    """Each row's softmax, or each cell's sigmoid."""
    if multi_label:
        return np.asarray(np.exp(-np.logaddexp(0, -scores)), scores.dtype)
    powers = np.exp(scores - scores.max(1, keepdims=True))
    return np.asarray(powers / powers.sum(1, keepdims=True))


def _is_several(given: Any) -> bool:
    return is_label_set(given) or isinstance(given, np.ndarray)


class Classification(OfTexts, Labelling):
    """If it is `multi_label`, each label is decided alone."""

    kind = "classifier"
    answer = ("probabilities",)
    familiarity: Familiarity | None = None

    def fields(self) -> Fields:
        fields = {**super().fields(), **({"multi_label": True} if self.multi_label else {})}
        return {**fields, "familiarity": self.familiarity.to_json()} if self.familiarity else fields

    def restore(self, fields: Fields) -> None:
        super().restore(fields)
        self.multi_label = as_flag(fields.get("multi_label", False), "multi_label")
        if "familiarity" in fields:
            self.familiarity = Familiarity.from_json(fields["familiarity"], len(self.classes) + 1)

    def adopt(self, labels: list[str], problem: str | None) -> None:
        if problem == "regression":
            raise ValueError("it gives a score, not a class; Regressor or Reranker loads it")
        self.restore({"classes": labels, "multi_label": problem == PROBLEMS[True]})

    def require_head(self, name: str) -> None:
        """Refuses to do that, if the labels have no weights of their own."""

    def exported(self) -> Fields:
        self.require_head("save_pretrained")
        return {**super().exported(), "problem_type": PROBLEMS[self.multi_label]}

    def trunk(self, backbone: Backbone) -> Trunk:
        return self.trunk_for(backbone, len(self.classes), exclusive=not self.multi_label)

    def build(self, g: Graph, head: Head, x: Node, lengths: Node) -> Outputs:
        outputs = head.scores(g, x, len(self.classes))
        squash = Sigmoid() if self.multi_label else Softmax()
        outputs["probabilities"] = squash(outputs["scores"])
        return {**outputs, **{f"{own} and pooled": Concat(1)(outputs[own], x) for own in ANSWERS}}

    def rejection(self, share: Any, output: str = "probabilities") -> Rejection:
        """The way to get one of the `ANSWERS`, and to reject that share of familiar texts."""
        if share is None:
            return Rejection(None, 0, output, len(self.classes))
        if isinstance(share, (bool, np.bool_)):
            raise TypeError(f"reject: expected a share such as 0.05, got {share!r}")
        if not 0 <= as_real(share, "reject") < 1:
            raise ValueError(f"reject: expected a share from 0 to below 1, got {share}")
        if self.familiarity is None:
            raise ValueError(
                "reject: this classifier has no threshold, which comes from its training texts; "
                "fit it on texts of every label, with at least two of some"
            )
        return Rejection(self.familiarity if share else None, share, output, len(self.classes))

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

    def _groups(self, gold: Gold) -> list[list[int]]:
        """Each text's classes, from 1. Having no label is 0, and an unknown one counts for none."""
        numbers = {label: number for number, label in enumerate(self.classes, 1)}
        return [
            [numbers[label] for label in own if label in numbers] if own else [0]
            for own in respelled(gold, self.classes)
        ]

    def reflect(
        self, network: Network, data: Dataset, encoded: Sequence[Array], dev: Examples | None
    ) -> None:
        """Finds how familiar new texts are, in the best space where that can honestly be told."""
        earlier, count = self.familiarity, len(self.classes) + 1
        groups = self._groups(data.gold)
        places = sample(groups, count)
        groups, items = [groups[i] for i in places], [data.items[i] for i in places]
        absent = sorted(set(range(1, count)).difference(*groups))  # as after a warm start
        tests = [own for own, known in zip(dev[0], self._groups(dev[1])) if known] if dev else []
        held = None
        if encoded:
            space: Space = Frozen()
            points = space.points(network, np.concatenate([encoded[i] for i in places]))
        elif self.reads_text and len(tests) >= LEAST_DEV and not absent:
            space = Space()
            points = space.points(network, network.gather(items, "pooled"))
            held = np.concatenate([own for (own,) in network.run(tests, "pooled")])
        else:
            space = Spelling()
            points = space.points(network, items)
        sums = sums_of(space, points, groups, count, range(len(groups)))
        if held is None:
            scores = crossed(space, points, groups, count)
        else:
            scores = space.measure(sums)(space.points(network, held))
        if absent and earlier and earlier.space.name == space.name:
            sums[absent], absent = earlier.sums[absent], []
        self.familiarity = Familiarity(space, sums, scores) if len(scores) and not absent else None

    def mistakes(self, network: Network, data: Dataset) -> Iterator[Mistake]:
        probabilities = Reader(network, "probabilities", "texts").rows(data.items)
        gold = respelled(data.gold, self.classes)
        for index, (row, own, found) in enumerate(
            zip(probabilities.tolist(), gold, self.decode(probabilities))
        ):
            if set(own) == set(found) or (own == [IGNORED] and IGNORED not in self.classes):
                continue
            if not self.multi_label:
                right = own[0] if len(own) == 1 else own
                yield Mistake(index, data.items[index], right, found[0], max(row))
                continue
            wrong = [p for label, p in zip(self.classes, row) if (label in own) != (label in found)]
            surest = max((max(p, 1 - p) for p in wrong), default=1.0)  # or a label is unknown
            yield Mistake(index, data.items[index], own, found, surest)

    def shown(self, row: Any, text: Any) -> Any:
        return (row.pair or row.text or text) if isinstance(row, Sentence) else row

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
