"""Labelled data on its way to the loop: held out, numbered and weighted."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from .._bridge.arrays import Array
from .._text.labels import Label
from .classes import Gold, name_of, numbered
from .heads import LabelHead
from .parts import Targets


class Labelled(NamedTuple):
    items: list[Any]
    gold: Gold
    weights: Array  # of each item
    multi_label: bool
    is_raw: bool  # it came as texts, which were split here or by the reader

    def select(self, places: Sequence[int]) -> Labelled:
        """The items at `places`, which are in order."""
        if len(places) == len(self.items):
            return self
        return self._replace(
            items=[self.items[i] for i in places],
            gold=[self.gold[i] for i in places],
            weights=self.weights[list(places)],
        )

    def split(self, share: float, seed: int, stratified: bool) -> tuple[Labelled, Labelled]:
        """The rest, and a random `share`. If `stratified`, each label gives about that share."""
        count = len(self.items)
        if not 0 < share < 1:
            raise ValueError(f"dev: expected a share between 0 and 1, got {share}")
        if count < 2:
            raise ValueError("dev: one sentence is too few to hold any out")
        order = np.random.default_rng(seed).permutation(count).tolist()
        if stratified:
            order.sort(key=lambda i: sorted(map(name_of, self.gold[i])))
        size = min(max(round(share * count), 1), count - 1)
        held = {order[(2 * i + 1) * count // (2 * size)] for i in range(size)}
        return self.select([i for i in range(count) if i not in held]), self.select(sorted(held))


def targets_for(
    head: LabelHead, data: Labelled, class_weight: str | Mapping[Label, float] | None
) -> Targets:
    """The inputs of `head`'s loss. Weights are scaled to a mean of 1, so only ratios matter."""
    labels = numbered(data.gold, head.classes)
    targets = head.targets(labels)
    if class_weight is None and (data.weights == 1).all():
        return {"labels": targets}

    by_class = np.ones(len(head.classes))
    if isinstance(class_weight, Mapping):
        names = list(map(name_of, head.classes))
        for label, weight in class_weight.items():
            if name_of(label) not in names:
                raise ValueError(f"class_weight: {label!r} is not among {head.classes!r:.200}")
            by_class[names.index(name_of(label))] = weight
    elif class_weight == "balanced":
        counts = np.bincount(np.concatenate(labels), minlength=len(head.classes))
        by_class = head.balance(counts, len(labels))
    weights = [head.weights(own, by_class) * weight for own, weight in zip(targets, data.weights)]
    mean = np.concatenate(weights).mean()
    if not mean:
        raise ValueError("class_weight: every label has a weight of zero")
    return {"labels": targets, "weights": [(own / mean).astype(np.float32) for own in weights]}
