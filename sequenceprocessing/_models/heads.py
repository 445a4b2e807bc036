"""Heads that give labels: one for each word, or one or several for each text."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import Any, Callable, cast

import numpy as np

from .. import layers
from .._bridge.arrays import Array
from .._functions.elementwise.activations import Sigmoid
from .._functions.neural.losses import binary_cross_entropy_with_logits, cross_entropy
from .._functions.neural.softmax import Softmax
from .._functions.sequence.crf import CrfDecode
from .._functions.sequence.pooling import Pooling
from .._ir.node import Node
from .._runtime.graph import Graph
from .._text.labels import Label
from .._text.schemes import Scheme
from ..layers._basic import dropped
from .classes import Gold, Task, implied_scheme
from .network import Network
from .parts import Fields, Head

__all__ = [
    "LabelHead",
    "Task",
    "TextLabel",
    "TextLabels",
    "WordCrf",
    "WordLabels",
    "by_sentence",
    "head_for",
]


def _mean(nodes: Sequence[Node]) -> Node:
    return sum(nodes[1:], nodes[0]) / len(nodes) if len(nodes) > 1 else nodes[0]


class LabelHead(Head):
    """A linear layer called `name`, with a score for each class. `transform` comes before it.

    Its outputs are "scores" and "probabilities".
    """

    def __init__(
        self,
        classes: Sequence[Label],
        dropout: float,
        name: str = "output",
        transform: Callable[[Graph, Node], Node] | None = None,
    ) -> None:
        self.classes = list(classes)
        self.dropout = dropout
        self.name = name
        self.transform = transform

    def fields(self) -> Fields:
        return {"classes": self.classes}

    def scores(self, g: Graph, x: Node) -> Node:
        if self.transform is not None:
            x = self.transform(g, x)
        linear = layers.Linear(g, self.name, int(x.shape[1] or 0), len(self.classes))
        return linear(dropped(x, self.dropout))

    def build(self, g: Graph, x: Node, lengths: Node) -> dict[str, Node]:
        scores = self.scores(g, x)
        return {"scores": scores, "probabilities": self.squashed(scores)}

    def squashed(self, scores: Node) -> Node:
        """The probabilities."""
        return Softmax()(scores)

    def taught(self, outputs: Mapping[str, Node]) -> list[Node]:
        """The scores that each have a loss."""
        return [outputs["scores"]]

    def loss(
        self, g: Graph, outputs: Mapping[str, Node], lengths: Node, targets: Collection[str]
    ) -> Node:
        labels = g.input("labels", outputs["scores"].shape[:1], dtype="int64")
        if "weights" not in targets:
            return _mean([cross_entropy(own, labels) for own in self.taught(outputs)])
        losses = [cross_entropy(own, labels, reduction="none") for own in self.taught(outputs)]
        return (_mean(losses) * g.input("weights", labels.shape)).mean()

    def scales(self, parameter: str) -> bool:
        """Whether a parameter is among those to which the scores are proportional."""
        return parameter in (f"{self.name}.weight", f"{self.name}.bias")

    def likelihoods(self, probabilities: Array, gold: Gold) -> Array:
        """The probability of each right answer, but for labels that are no class."""
        places = {label: place for place, label in enumerate(self.classes)}
        labels = np.array([places.get(label, -1) for label in self._by_row(gold)], np.int64)
        return np.asarray(probabilities[np.arange(len(labels)), labels][labels >= 0])

    def _by_row(self, gold: Gold) -> Iterable[Label]:
        return (label for own in gold for label in own)

    def targets(self, labels: Sequence[Array]) -> Sequence[Array]:
        """The loss's input "labels", from the numbers of each example's labels."""
        return labels

    def balance(self, counts: Array, examples: int) -> Array:
        """The weights with which classes that occur `counts` times would matter equally."""
        return np.asarray(counts.sum() / np.count_nonzero(counts) / np.maximum(counts, 1))

    def weights(self, target: Array, class_weights: Array) -> Array:
        """The loss's input "weights" for one example's target."""
        return np.asarray(class_weights[target])


class WordLabels(LabelHead):
    """A label for each word. The output "labels" is the best sequence that `scheme` allows."""

    answer = ("labels",)

    def __init__(self, *arguments: Any, scheme: Scheme | None = None, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self.scheme = scheme or implied_scheme(self.classes)
        self.by_number = np.array(self.classes, object)

    def fields(self) -> Fields:
        if self.scheme == implied_scheme(self.classes):
            return super().fields()
        return {**super().fields(), "scheme": self.scheme}

    def build(self, g: Graph, x: Node, lengths: Node) -> dict[str, Node]:
        outputs = super().build(g, x, lengths)
        allowed = None if self.scheme is None else self.scheme.allowed(self.classes)
        return {**outputs, "labels": CrfDecode(allowed)(outputs["scores"], lengths)}

    def chosen(self, labels: Array, lengths: Array) -> Iterator[list[Label]]:
        """Each sentence's labels, from a batch's outputs."""
        return by_sentence(self.by_number[labels].tolist(), lengths)

    def with_confidence(
        self, network: Network, sentences: Iterable[Sequence[str]]
    ) -> Iterator[tuple[list[Label], list[float]]]:
        """Each sentence's labels, and the probability of each."""
        batches = network.run(sentences, "labels", "probabilities", "lengths")
        for _, (labels, probabilities, lengths) in batches:
            confidences = probabilities[np.arange(len(labels)), labels].tolist()
            yield from zip(self.chosen(labels, lengths), by_sentence(confidences, lengths))


def by_sentence(packed: Any, lengths: Array) -> Iterator[Any]:
    start = 0
    for length in lengths.tolist():
        yield packed[start : start + length]
        start += length


class WordCrf(WordLabels):
    """Also learns which label follows which. Its "probabilities" are marginals."""

    def fields(self) -> Fields:
        return {**super().fields(), "crf": True}

    def _allowed(self) -> tuple[Array, Array, Array] | None:
        if self.scheme is None:
            return None
        table = self.scheme.allowed(self.classes)
        return table[-1, :-1], table[:-1, :-1], table[:-1, -1]

    def build(self, g: Graph, x: Node, lengths: Node) -> dict[str, Node]:
        scores = self.scores(g, x)
        crf = layers.CRF(g, "crf", len(self.classes))
        allowed = self._allowed()
        gold = g.input("labels", scores.shape[:1], dtype="int64")
        return {
            "scores": scores,
            "probabilities": crf.marginals(scores, lengths, allowed),
            "labels": crf.decode(scores, lengths, allowed),
            "gold": gold,
            "loss": crf.loss(scores, gold, lengths, allowed),
        }

    def loss(
        self, g: Graph, outputs: Mapping[str, Node], lengths: Node, targets: Collection[str]
    ) -> Node:
        """A path's likelihood has no term for each word, so weights go on the marginals."""
        if "weights" not in targets:
            return outputs["loss"]
        gold = outputs["gold"]
        losses = cross_entropy(np.log(outputs["probabilities"] + 1e-30), gold, reduction="none")
        return cast(Node, losses * g.input("weights", gold.shape)).mean()

    def scales(self, parameter: str) -> bool:
        return super().scales(parameter) or parameter.startswith("crf.")


class TextLabel(LabelHead):
    """One label for each text, from its pooled vectors.

    The last `bag_width` cells, which come from a bag of n-grams, have a linear layer and a loss of
    their own, so that neither half learns to lean on the other. The scores are the mean.
    """

    answer = ("probabilities",)

    def __init__(
        self, *arguments: Any, pooling: str = "max", bag_width: int = 0, **options: Any
    ) -> None:
        super().__init__(*arguments, **options)
        self.pooling = pooling
        self.bag_width = bag_width

    def build(self, g: Graph, x: Node, lengths: Node) -> dict[str, Node]:
        if not self.bag_width:
            scores = self.scores(g, x)
            return {"scores": scores, "probabilities": self.squashed(scores)}
        of_words = self.scores(g, x[:, : -self.bag_width])
        linear = layers.Linear(g, "bag.output", self.bag_width, len(self.classes))
        of_bag = linear(dropped(x[:, -self.bag_width :], self.dropout))
        scores = (of_words + of_bag) * 0.5
        return {
            "scores": scores,
            "probabilities": self.squashed(scores),
            "of_words": of_words,
            "of_bag": of_bag,
        }

    def taught(self, outputs: Mapping[str, Node]) -> list[Node]:
        if self.bag_width:
            return [outputs["of_words"], outputs["of_bag"]]
        return super().taught(outputs)

    def scales(self, parameter: str) -> bool:
        return super().scales(parameter) or parameter.startswith("bag.output.")

    def _by_row(self, gold: Gold) -> Iterable[Label]:
        return (own[0] if len(own) == 1 else None for own in gold)

    def pool(self, vectors: Node, lengths: Node) -> Node:
        return Pooling(self.pooling)(vectors, lengths)

    def chosen(self, probabilities: Array) -> list[list[int]]:
        """The numbers of each text's labels."""
        return [[best] for best in probabilities.argmax(1).tolist()]


class TextLabels(TextLabel):
    """Any number of labels for each text, each decided alone."""

    def fields(self) -> Fields:
        return {**super().fields(), "multi_label": True}

    def squashed(self, scores: Node) -> Node:
        return Sigmoid()(scores)

    def loss(
        self, g: Graph, outputs: Mapping[str, Node], lengths: Node, targets: Collection[str]
    ) -> Node:
        scores = outputs["scores"]
        labels = g.input("labels", scores.shape)
        weights = g.input("weights", scores.shape) if "weights" in targets else None
        losses = [
            binary_cross_entropy_with_logits(own, labels, weight=weights)
            for own in self.taught(outputs)
        ]
        return _mean(losses) * len(self.classes)

    def likelihoods(self, probabilities: Array, gold: Gold) -> Array:
        present = [[label in own for label in self.classes] for own in gold]
        return np.where(present, probabilities, 1 - probabilities)

    def targets(self, labels: Sequence[Array]) -> Sequence[Array]:
        present = np.zeros((len(labels), 1, len(self.classes)), np.float32)
        for row, own in zip(present, labels):
            row[0, own] = 1
        return list(present)

    def balance(self, counts: Array, examples: int) -> Array:
        """A label's presence then matters as much as its absence."""
        return np.asarray(np.maximum(examples - counts, 1) / np.maximum(counts, 1))

    def weights(self, target: Array, class_weights: Array) -> Array:
        return np.where(target, class_weights, 1)

    def chosen(self, probabilities: Array) -> list[list[int]]:
        return [np.flatnonzero(row).tolist() for row in probabilities > 0.5]


def head_for(task: Task, dropout: float, *, pooling: str = "max", **options: Any) -> LabelHead:
    """The plain head of a task. `options` are those of `LabelHead`."""
    if task.kind == "tagger":
        of_words = WordCrf if task.crf else WordLabels
        return of_words(task.classes, dropout, scheme=task.scheme, **options)
    kind = TextLabels if task.multi_label else TextLabel
    return kind(task.classes, dropout, pooling=pooling, **options)
