"""Losses, each with its targets."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ..._bridge.arrays import Array
from ..._functions.neural.losses import binary_cross_entropy_with_logits, cross_entropy
from ..._functions.neural.softmax import LogSoftmax
from ..._functions.sequence.positions import Positions
from ..._functions.structure.join import Reduce
from ..._functions.structure.rearrange import Concat
from ..._ir.node import Node
from ..._runtime.graph import Graph
from ..network.parts import HALVES, Objective, Outputs

SHARPNESS = 20.0  # cosines are multiplied by this before the softmax over a batch
HIDDEN = np.float32(-1e4)  # is added to those that are to count for nothing


def _taught(outputs: Outputs) -> list[Node]:
    """The scores that each have a loss."""
    return [outputs[name] for name in HALVES if name in outputs] or [outputs["scores"]]


def _mean(nodes: Sequence[Node]) -> Node:
    return sum(nodes[1:], nodes[0]) / len(nodes) if len(nodes) > 1 else nodes[0]


class CrossEntropy(Objective):
    """Each row has one of `count` classes. `labels` has their numbers, or -100 for none."""

    def __init__(self, labels: Sequence[Array], count: int) -> None:
        self.labels = labels
        self.count = count
        self.targets = {"labels": labels}

    def counts(self) -> Array:
        labels = np.concatenate(self.labels)
        return np.bincount(labels[labels >= 0], minlength=self.count)

    def balance(self) -> Array:
        """The weights with which all classes would matter equally."""
        counts = self.counts()
        return np.asarray(counts.sum() / np.count_nonzero(counts) / np.maximum(counts, 1))

    def weigh(self, by_class: Array, by_example: Array) -> None:
        """Weights are scaled to a mean of 1, so only ratios matter."""
        rows = zip(self.targets["labels"], by_example)
        weights = [self._weights(target, by_class) * weight for target, weight in rows]
        mean = np.concatenate(weights).mean()
        if not mean:
            raise ValueError("class_weight: every label has a weight of zero")
        self.targets = {**self.targets, "weights": [(w / mean).astype(np.float32) for w in weights]}

    def _weights(self, target: Array, by_class: Array) -> Array:
        return np.asarray(by_class[target.clip(0)] * (target >= 0))

    def loss(self, g: Graph, outputs: Outputs) -> Node:
        labels = g.input("labels", outputs["scores"].shape[:1], dtype="int64")
        if "weights" not in self.targets:
            return _mean([cross_entropy(own, labels) for own in _taught(outputs)])
        losses = [cross_entropy(own, labels, reduction="none") for own in _taught(outputs)]
        return (_mean(losses) * g.input("weights", labels.shape)).mean()


class CrfLikelihood(CrossEntropy):
    """Of the whole path. That has no term for each word, so weights go on the marginals."""

    def loss(self, g: Graph, outputs: Outputs) -> Node:
        if "weights" not in self.targets:
            return outputs["path loss"]
        labels = outputs["path"]
        losses = cross_entropy(np.log(outputs["probabilities"] + 1e-30), labels, reduction="none")
        weighted: Node = losses * g.input("weights", labels.shape)
        return weighted.mean()


class BinaryCrossEntropy(CrossEntropy):
    """Each example has any number of classes, each decided alone."""

    def __init__(self, labels: Sequence[Array], count: int) -> None:
        super().__init__(labels, count)
        present = np.zeros((len(labels), 1, count), np.float32)
        for row, own in zip(present, labels):
            row[0, own[own >= 0]] = 1
        self.targets = {"labels": list(present)}

    def balance(self) -> Array:
        """A label's presence then matters as much as its absence."""
        counts = self.counts()
        return np.asarray(np.maximum(len(self.labels) - counts, 1) / np.maximum(counts, 1))

    def _weights(self, target: Array, by_class: Array) -> Array:
        return np.where(target, by_class, 1)

    def loss(self, g: Graph, outputs: Outputs) -> Node:
        shape = outputs["scores"].shape
        labels = g.input("labels", shape)
        weights = g.input("weights", shape) if "weights" in self.targets else None
        losses = [
            binary_cross_entropy_with_logits(own, labels, weight=weights)
            for own in _taught(outputs)
        ]
        return _mean(losses) * self.count


class SoftCrossEntropy(Objective):
    """Each row is to have the probabilities that a teacher gave it. One of zeros teaches nothing.

    Both sides' logits are divided by `temperature`, so that the unlikely classes count for more.
    """

    def __init__(self, probabilities: Sequence[Array], temperature: float) -> None:
        self.targets = {"taught": probabilities}
        self.temperature = temperature

    def loss(self, g: Graph, outputs: Outputs) -> Node:
        taught = g.input("taught", outputs["scores"].shape)
        of_crf = [np.log(outputs["probabilities"] + 1e-30)] if "path" in outputs else None
        logs = _mean([LogSoftmax()(own / self.temperature) for own in of_crf or _taught(outputs)])
        loss: Node = (taught * logs).sum(1).mean() * -(self.temperature**2)
        return loss

    def inputs(self, chosen: Sequence[int]) -> dict[str, Array]:
        softened = super().inputs(chosen)["taught"] ** np.float32(1 / self.temperature)
        return {"taught": softened / softened.sum(1, keepdims=True).clip(1e-30)}


class SoftBinaryCrossEntropy(Objective):
    """Likewise, where each class is decided alone."""

    def __init__(self, probabilities: Sequence[Array]) -> None:
        self.targets = {"taught": probabilities}

    def loss(self, g: Graph, outputs: Outputs) -> Node:
        taught = g.input("taught", outputs["scores"].shape)
        losses = [binary_cross_entropy_with_logits(own, taught) for own in _taught(outputs)]
        return _mean(losses) * int(taught.shape[1] or 0)


class Closeness(Objective):
    """The squared distance of an output from a teacher's, in units of that one's `spread`."""

    def __init__(self, rows: Sequence[Array], output: str, spread: float) -> None:
        self.targets = {"taught": rows}
        self.output = output
        self.spread = spread

    def loss(self, g: Graph, outputs: Outputs) -> Node:
        taught = g.input("taught", outputs[self.output].shape)
        found = _taught(outputs) if "scores" in outputs else [outputs[self.output]]
        errors = [(own - taught) / self.spread for own in found]
        return _mean([error * error for error in errors]).mean()


def _column(numbers: Array) -> list[Array]:
    """As targets: one row of one cell for each example."""
    return list(np.asarray(numbers, np.float32)[:, None, None])


class SquaredError(Objective):
    """As a share of the numbers' variance, so that a learning rate suits any units."""

    def __init__(self, numbers: Array, weights: Array) -> None:
        self.spread = float(numbers.std()) or 1.0
        self.targets = {"numbers": _column(numbers), "weights": _column(weights / weights.mean())}

    def loss(self, g: Graph, outputs: Outputs) -> Node:
        numbers, weights = (g.input(name, outputs["scores"].shape) for name in self.targets)
        errors = [(own - numbers) / self.spread for own in _taught(outputs)]
        return (_mean([error * error for error in errors]) * weights).mean()


class Relevance(Objective):
    """The sigmoid of each pair's logit is drawn to its score, which is from 0 to 1."""

    def __init__(self, scores: Array) -> None:
        self.targets = {"relevance": _column(scores)}

    def loss(self, g: Graph, outputs: Outputs) -> Node:
        logits = outputs["scores"]
        loss: Node = binary_cross_entropy_with_logits(logits, g.input("relevance", logits.shape))
        return loss


class OrderedCosines(Objective):
    """CoSENT: of two pairs in a batch, the one that scores higher is to have the greater cosine.

    log(1 + Σ exp(cos i − cos j)), over i that scores below j. Only the scores' order matters.
    """

    divisible = False

    def __init__(self, scores: Array) -> None:
        self.scores = scores
        self.targets = {"scores": list(scores[:, None])}

    def inputs(self, chosen: Sequence[int]) -> dict[str, Array]:
        scores = self.scores[list(chosen)]
        counts = scores[:, None] < scores
        counts[0, 0] = True  # this difference is 0, and so gives the 1
        return {"hidden": np.where(counts, np.float32(0), HIDDEN)}

    def loss(self, g: Graph, outputs: Outputs) -> Node:
        pairs = outputs["unit"].reshape(-1, 2, int(outputs["unit"].shape[1] or 0))
        cosines = (pairs[:, 0] * pairs[:, 1]).sum(1) * SHARPNESS
        differences = cosines[:, None] - cosines + g.input("hidden", ("pairs", "pairs"))
        loss: Node = Reduce("i j ->", "logsumexp")(differences)
        return loss


class Contrastive(Objective):
    """Each example is an anchor, its positive and any hard negatives.

    A text that is the anchor itself, or its positive anywhere in the data, is no negative of it.
    """

    divisible = False

    def __init__(self, rows: Sequence[Sequence[str]]) -> None:
        self.rows = rows
        self.targets = {}
        self._kin: dict[str, set[str]] = {}
        for anchor, positive, *_ in rows:
            self._kin.setdefault(anchor, {anchor}).add(positive)

    def inputs(self, chosen: Sequence[int]) -> dict[str, Array]:
        anchors, *others = zip(*(self.rows[i] for i in chosen))
        candidates = [text for column in others for text in column]
        is_kin = np.array([[text in self._kin[own] for text in candidates] for own in anchors])
        np.fill_diagonal(is_kin, False)
        return {"hidden": np.where(is_kin, HIDDEN, np.float32(0))}

    def loss(self, g: Graph, outputs: Outputs) -> Node:
        size = len(self.rows[0])
        groups = outputs["unit"].reshape(-1, size, int(outputs["unit"].shape[1] or 0))
        anchors = groups[:, 0]
        candidates = Concat(0)(*[groups[:, member] for member in range(1, size)])
        scores = anchors @ candidates.T * SHARPNESS
        scores = scores + g.input("hidden", ("anchors", "candidates"))
        loss: Node = cross_entropy(scores, Positions()(anchors))
        return loss
