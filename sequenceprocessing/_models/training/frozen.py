"""A frozen encoder runs once. What it gave then stands in for it, under the same head."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ..._bridge.arrays import INT64, Array
from ..._feedback import progress_bar
from ..._ir.node import Node
from ..._runtime.graph import Graph
from ..network.network import Network, cuts
from ..network.parts import Encoder, Examples, Featurizer, Objective, Recipe


class Encoded(Featurizer, Encoder):
    """An example is the matrix that `network` gives its head for an item."""

    def __init__(self, network: Network) -> None:
        self.network = network
        self.width = int(network.outputs["pooled"].shape[1] or 0)

    def encode(self, items: Sequence[Any]) -> list[Array]:
        """Here the items are the examples of `network`'s own featurizer."""
        examples: list[Array] = []
        for rows, lengths in self.network.run(items, "pooled", "lengths"):
            counts = np.ones_like(lengths) if self.network.trunk.head.pooling else lengths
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
    alone = Network(network.trunk._replace(featurizer=encoded, encoder=encoded), network.task)
    alone.graph.load_state_dict(network.tensors(), strict=False)
    return alone


class OverFrozen(NamedTuple):
    """The head alone, with its training examples and its dev data."""

    head: Network
    examples: Sequence[Array]
    dev: Examples | None

    def adapted(self, whole: Network, objective: Objective, recipe: Recipe) -> OverFrozen:
        """After the recipe has fitted the encoder's last layer, if it does."""
        if recipe.adapt is None:
            return self
        change = recipe.adapt(whole, self.examples, objective.targets)
        dev = self.dev and self.dev._replace(examples=list(map(change, self.dev.examples)))
        return OverFrozen(self.head, list(map(change, self.examples)), dev)


def encoded_once(
    network: Network, examples: Sequence[Any], dev: Examples | None, progress: bool
) -> OverFrozen:
    alone = head_alone(network)
    both = [*examples, *(dev.examples if dev else ())]
    found: list[Array] = []
    with progress_bar(progress, len(both), unit="text", desc="encoding") as bar:
        for cut in cuts(both, alone.encoder.run_tokens):
            found += alone.featurizer.encode(both[cut])
            if bar is not None:
                bar.update(cut.stop - cut.start)
    count = len(examples)
    return OverFrozen(alone, found[:count], dev and dev._replace(examples=found[count:]))
