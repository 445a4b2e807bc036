"""A vector for each text."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np

from ..._checkpoints.architectures.readout import Normalize
from ..._ir.node import Node
from ..._runtime.graph import Graph
from ..data.checking import each_tuple
from ..data.dataset import Dataset
from ..network.parts import Backbone, Examples, Head, Objective, Outputs, Task, Trunk
from ..training.objectives import Contrastive


class Embedding(Task):
    """Its outputs are the checkpoint's own "vector", and the same as "unit" and as "raw"."""

    kind = "embedder"
    answer = ("vector",)
    prompt = ""  # before each text in training

    def trunk(self, backbone: Backbone) -> Trunk:
        return backbone.for_vectors()

    def build(self, g: Graph, head: Head, x: Node, lengths: Node) -> Outputs:
        def cut(vectors: Node) -> Node:
            return vectors if head.width is None else vectors[:, : head.width]

        unit = functools.partial(Normalize().apply, None)
        vector = cut(unit(x) if head.normalizes else x)
        return {"vector": vector, "unit": unit(cut(x)), "raw": cut(x)}

    def read(self, X: Any, y: Any, name: str) -> Dataset:
        """An item is a text, its positive and any hard negatives."""
        rows = list(each_tuple(X, "pairs"))
        if len(rows) < 2:
            raise ValueError(f"pairs: expected at least 2, to tell apart, got {len(rows)}")
        if len(rows[0]) == 2 and self.settings.batch_size == 1:
            raise ValueError("batch_size: expected at least 2, or a pair has no negative, got 1")
        return Dataset(rows, [[] for _ in rows], np.ones(len(rows)))

    def lessons(self, featurizer: Any, data: Dataset) -> Examples:
        prompted = (list(featurizer.prompted(self.prompt, row)) for row in data.items)
        return Examples([featurizer.join(featurizer.encode(row)) for row in prompted], data.gold)

    def objective(self, data: Dataset) -> Objective:
        return Contrastive(data.items)
