"""Items with their right answers, and holding some of them out."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ..._bridge.arrays import Array

Gold = list[list[Any]]  # for each item, the label of each word, or the labels of the whole


class Dataset(NamedTuple):
    items: list[Any]
    gold: Gold
    weights: Array  # of each item
    multi_label: bool = False
    is_raw: bool = True  # it came as texts, which were split here or by a file's reader
    path: str | None = None

    def select(self, places: Sequence[int]) -> Dataset:
        """The items at `places`, which are in order."""
        if len(places) == len(self.items):
            return self
        return self._replace(
            items=[self.items[i] for i in places],
            gold=[self.gold[i] for i in places],
            weights=self.weights[list(places)],
        )

    def split(self, share: float, seed: int, strata: Sequence[Any]) -> tuple[Dataset, Dataset]:
        """The rest, and a random `share`. The items of each stratum, if any, give about that."""
        count = len(self.items)
        if not 0 < share < 1:
            raise ValueError(f"dev: expected a share between 0 and 1, got {share}")
        if count < 2:
            raise ValueError("dev: one sentence is too few to hold any out")
        order = np.random.default_rng(seed).permutation(count).tolist()
        if strata:
            order.sort(key=strata.__getitem__)
        size = min(max(round(share * count), 1), count - 1)
        held = {order[(2 * i + 1) * count // (2 * size)] for i in range(size)}
        return self.select([i for i in range(count) if i not in held]), self.select(sorted(held))
