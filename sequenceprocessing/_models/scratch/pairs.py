"""Pairs with no checkpoint: one encoder reads each side alone, and the head compares the two."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..._bridge.arrays import Array
from ..._functions.structure.rearrange import Concat
from ..._ir.node import Node
from ..._runtime.graph import Graph
from ..network.parts import Encoder, Featurizer, Fields, Head, Trunk

TERMS = 4  # of a comparison: u, v, |u − v| and u·v


class Both:
    __slots__ = ("sides",)

    def __init__(self, sides: Sequence[Any]) -> None:
        self.sides = sides

    def __len__(self) -> int:
        return sum(map(len, self.sides))


class Sides(Featurizer):
    version = 3

    def __init__(self, of_side: Featurizer) -> None:
        self.of_side = of_side

    def fields(self) -> Fields:
        return self.of_side.fields()

    def encode(self, items: Sequence[Any]) -> list[Both]:
        return [Both(self.of_side.encode(pair)) for pair in items]

    def collate(
        self, examples: Sequence[Both], rng: np.random.Generator | None = None
    ) -> dict[str, Array]:
        return self.of_side.collate([side for own in examples for side in own.sides], rng)


class Comparison(Encoder):
    """One vector for each pair. A bag's cells stay last, where the head looks for them."""

    def __init__(self, of_side: Encoder, head: Head) -> None:
        self.of_side = of_side
        self.head = head

    def fields(self) -> Fields:
        return self.of_side.fields()

    def build(self, g: Graph) -> tuple[Node, Node]:
        vectors, lengths = self.of_side.build(g)
        x = self.head.pool(vectors, lengths)
        width = int(x.shape[1] or 0)
        both = x.reshape(-1, 2, width)
        border = width - self.head.bag_width
        terms = []
        for cells in [slice(border), slice(border, None)][: 1 + (border < width)]:
            u, v = both[:, 0, cells], both[:, 1, cells]
            terms += [u, v, abs(u - v), u * v]
        return Concat(1)(*terms), lengths.reshape(-1, 2)[:, 0] * 0 + 1


def compared(trunk: Trunk) -> Trunk:
    """A trunk for pairs, from one for texts."""
    head = trunk.head
    return trunk._replace(
        featurizer=Sides(trunk.featurizer),
        encoder=Comparison(trunk.encoder, head),
        head=head._replace(pooling="first", bag_width=TERMS * head.bag_width),
    )
