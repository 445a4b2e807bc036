"""A vector for each text."""

from __future__ import annotations

import functools
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ..._checkpoints.architectures.readout import Normalize
from ..._ir.node import Node
from ..._runtime.graph import Graph
from ...metrics import correlate
from ..data.dataset import Dataset, Gold
from ..data.pairs import read_pairs, refuse_equal, scores_in
from ..network.network import Network
from ..network.parts import Backbone, Examples, Head, Objective, Outputs, Task, Trunk
from ..training.objectives import Contrastive, OrderedCosines
from .nearest import nearest

DEEPEST = 10  # of the ranks that count in a dev score


class Embedding(Task):
    """Its outputs are the checkpoint's own "vector", and the same as "unit" and as "raw"."""

    kind = "embedder"
    answer = ("vector",)
    # In training, these go before the first text of a row and before the rest.
    prompts_of_scored = prompts_of_unscored = ("", "")
    learnt_prompts: Mapping[str, str] = {}  # which the tuned model is to know by name

    def trunk(self, backbone: Backbone) -> Trunk:
        return backbone.for_vectors(self.learnt_prompts)

    def build(self, g: Graph, head: Head, x: Node, lengths: Node) -> Outputs:
        def cut(vectors: Node) -> Node:
            return vectors if head.width is None else vectors[:, : head.width]

        unit = functools.partial(Normalize().apply, None)
        vector = cut(unit(x) if head.normalizes else x)
        return {"vector": vector, "unit": unit(cut(x)), "raw": cut(x)}

    def read(self, X: Any, y: Any, name: str) -> Dataset:
        """An item is a scored pair; or else a text, its positive and any hard negatives."""
        name = "pairs" if name == "corpus" else name
        data = read_pairs(X, y, name)
        for index, row in enumerate(data.items):
            if len(row) != (size := len(data.items[0])):
                raise ValueError(f"{name}[{index}]: expected {size} texts, got {len(row)}")
        return data

    def pose(self, data: Dataset) -> Dataset:
        if len(data.items) < 2:
            raise ValueError(f"pairs: expected at least 2, to tell apart, got {len(data.items)}")
        if len(data.items[0]) == 2 and self.settings.batch_size == 1:
            raise ValueError("batch_size: expected at least 2, or a pair has no negative, got 1")
        if any(data.gold):
            refuse_equal(data)
        return data

    def lessons(self, featurizer: Any, data: Dataset) -> Examples:
        first, rest = self.prompts_of_scored if any(data.gold) else self.prompts_of_unscored
        rows = (
            [*featurizer.prompted(first, row[:1]), *featurizer.prompted(rest, row[1:])]
            for row in data.items
        )
        return Examples([featurizer.join(featurizer.encode(row)) for row in rows], data.gold)

    def objective(self, data: Dataset) -> Objective:
        return OrderedCosines(scores_in(data.gold)) if any(data.gold) else Contrastive(data.items)

    def dev_score(self, network: Network, examples: Sequence[Any], gold: Gold) -> float:
        """Spearman's correlation; or the mean reciprocal rank of each positive among all texts."""
        vectors = np.concatenate([own for (own,) in network.run(examples, "unit")])
        rows = vectors.reshape(len(gold), -1, vectors.shape[1])
        if any(gold):
            return correlate(scores_in(gold), (rows[:, 0] * rows[:, 1]).sum(1)).spearman
        texts, places = np.unique(np.concatenate(rows[:, 1:]), axis=0, return_inverse=True)
        positives = places.reshape(len(rows), -1)[:, :1]
        found = nearest(rows[:, 0], texts, DEEPEST)[0]
        return float((1 / (1 + np.nonzero(found == positives)[1])).sum() / len(rows))
