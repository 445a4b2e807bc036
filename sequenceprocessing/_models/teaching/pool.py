"""Unlabelled texts join the training data, with the labels that their neighbours suggest.

It is done once. A model that trains again and again on its own guesses drifts.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Sequence
from typing import Any

import numpy as np

from ..._bridge.arrays import FLOAT32, Array
from ..._feedback import warn
from ..._text.sentences import Pair
from ..data.dataset import Dataset
from ..data.labels import numbered
from ..network.parts import Task
from ..pretrained.whitening import damping
from ..tasks.classification import Classification, squashed
from ..tasks.nearest import directions
from .neighbours import neighbours, spread

MOST_TEXTS = 20_000  # of a larger pool, a sample: finding neighbours takes quadratic time
WORTH = 1 / 3  # of a given label, for a sure guess
LEAST_ODDS = 4  # times those of chance, that a labelled text lies among those of its label
PRIOR = 0.03  # on the weights that make the first guesses
STEPS = 200


def _key(item: Any) -> Hashable:
    if isinstance(item, Pair):
        return tuple(map(_key, item))
    return " ".join(item.split() if isinstance(item, str) else item)


def fresh(items: Sequence[Any], known: Iterable[Any] = ()) -> list[int]:
    """The places of those that are not blank, nor among the `known`, nor the same as an earlier."""
    seen = {"", ("", ""), *map(_key, known)}
    first: dict[Hashable, int] = {}
    for place, key in enumerate(map(_key, items)):
        if key not in seen:
            first.setdefault(key, place)
    return list(first.values())


def at_most(count: int, places: Sequence[int], seed: int = 0) -> list[int]:
    """A random sample, in order."""
    return sorted(np.random.default_rng(seed).permutation(places)[:count].tolist())


def read_pool(task: Classification, given: Any, known: Iterable[Any] = ()) -> list[Any]:
    """The items that are worth reading."""
    if task.multi_label:
        raise ValueError("unlabelled: neighbours vote for one label, and here a text has several")
    try:
        items = task.items(given)
    except (TypeError, ValueError) as error:
        raise type(error)(f"unlabelled: {str(error).removeprefix('sentences: ')}") from None
    return [items[i] for i in at_most(MOST_TEXTS, fresh(items, known), task.settings.seed)]


def _forms_clusters(vectors: Array, labels: Array) -> bool:
    """Whether like texts have like labels, as they do by topic, and seldom by sentiment.

    Each text is left out in turn, and is to be nearest to a text, or to a centre, of its own label.
    """
    others = np.bincount(labels)[labels] - 1
    if not (judged := others > 0).any():
        return True
    members = np.eye(labels.max() + 1, dtype=bool)[labels]
    sums = members.T @ vectors
    cosines = vectors @ directions(sums, "texts").T
    cosines[members] = (vectors * directions(sums[labels] - vectors, "texts")).sum(1)
    nearest = labels[neighbours(vectors, 1).places[:, 0]], cosines.argmax(1)
    found = max((own == labels)[judged].mean() for own in nearest)
    chance = others[judged].mean() / (len(labels) - 1)
    return bool(found * (1 - chance) >= LEAST_ODDS * chance * (1 - found))


def _guesses(vectors: Array, labels: Array) -> Array:
    """By logistic regression on the first rows, which have `labels`, whitened as the head's are."""
    known = vectors[: len(labels)]
    points = directions((vectors - known.mean(0)) @ damping(known, labels), "texts")
    known, gold = points[: len(labels)], np.eye(labels.max() + 1, dtype=FLOAT32)[labels]
    rate = 2 / (float(np.linalg.eigvalsh(known.T @ known)[-1]) + PRIOR)
    weight = velocity = np.zeros((points.shape[1], gold.shape[1]), FLOAT32)
    for _ in range(STEPS):
        gradient = known.T @ (squashed(known @ weight) - gold) + PRIOR * weight
        velocity = 0.9 * velocity - rate * gradient
        weight = weight + velocity
    return np.concatenate([gold, squashed(points[len(labels) :] @ weight)])


class Unlabelled:
    """What `fit` takes as its pool."""

    def __init__(self, task: Task, given: Any) -> None:
        if not isinstance(task, Classification) or not task.settings.freeze:
            raise ValueError(
                "unlabelled: only Classifier(pretrained=name, freeze=True) learns from such texts; "
                "distil can then teach any other model with them"
            )
        self.task = task
        self.given = given

    def read(self, data: Dataset) -> list[Any]:
        self.items = read_pool(self.task, self.given, data.items)
        if self.items and (absent := set(self.task.classes).difference(*data.gold)):
            raise ValueError(
                f"unlabelled: no training text has the label {min(absent, key=str)!r}, so those "
                "of it would be mislabelled; train without warm_start"
            )
        return self.items

    def joined(self, data: Dataset, vectors: Array) -> Dataset:
        classes, count = self.task.classes, len(data.items)
        labels = np.concatenate(numbered(data.gold, classes))
        if not _forms_clusters(vectors[:count], labels):
            warn(
                "unlabelled: they were left out, since texts that this encoder finds alike often "
                "differ in their labels; label more, or tune the encoder with freeze=False"
            )
            return data
        votes = spread(vectors, _guesses(vectors, labels), count)[count:]
        return data._replace(
            items=[*data.items, *self.items],
            gold=[*data.gold, *([classes[i]] for i in votes.argmax(1).tolist())],
            weights=np.concatenate([data.weights, WORTH * data.weights.mean() * votes.max(1)]),
        )
