"""A frozen encoder runs once. What it gave then stands in for it, under the same head."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from .._bridge.arrays import INT64, Array
from .._ir.node import Node
from .._runtime.graph import Graph
from .network import Network
from .parts import Encoder, Featurizer


class Encoded(Featurizer, Encoder):
    """An example is the matrix that `network` gives its head for an item."""

    def __init__(self, network: Network) -> None:
        self.network = network
        self.width = int(network.outputs["pooled"].shape[1] or 0)

    def encode(self, items: Sequence[Any]) -> list[Array]:
        """Here the items are the examples of `network`'s own featurizer."""
        examples: list[Array] = []
        for count, (rows, lengths) in self.network.run_examples(items, "pooled", "lengths"):
            counts = np.ones(count, INT64) if self.network.is_pooled else lengths
            examples += np.split(rows, np.cumsum(counts)[:-1])
        return examples

    def collate(
        self, examples: Sequence[Array], rng: np.random.Generator | None = None
    ) -> dict[str, Array]:
        return {
            "vectors": np.concatenate([np.empty((0, self.width), np.float32), *examples]),
            "lengths": np.array([len(own) for own in examples], INT64),
        }

    def build(self, g: Graph) -> tuple[Node, Node]:
        vectors = g.input("vectors", ("tokens", self.width))
        return vectors, g.input("lengths", ("items",), dtype="int64")


def head_alone(network: Network) -> Network:
    """A network of just the head, with its present weights."""
    encoded = Encoded(network)
    alone = Network(encoded, encoded, network.head, network.seed)
    alone.graph.load_state_dict(network.tensors(), strict=False)
    return alone
