"""The graph in which each text is joined to those most like it."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..._bridge.arrays import FLOAT32, Array
from ..tasks.nearest import nearest

VOTERS = 10  # neighbours of a text
POWER = 4  # of a cosine, so that the nearest count for most
ONE_WAY = 0.25  # of its weight, for a neighbour that does not count the text among its own
ROUNDS = 15
KEPT = 0.3  # of a text's first guess, in each round


class Neighbours(NamedTuple):
    """For each text, the places of the nearest others, nearest first, and how alike they are."""

    places: Array
    likeness: Array


def likeness(cosines: Array) -> Array:
    return np.asarray(cosines.clip(0, 1) ** POWER)


def neighbours(vectors: Array, count: int) -> Neighbours:
    """Of rows of length 1. There may be fewer than `count`."""
    places, cosines = nearest(vectors, vectors, count + 1)
    is_own = places == np.arange(len(places))[:, None]
    others = np.argsort(is_own, axis=1, kind="stable")[:, :-1]
    places, cosines = (np.take_along_axis(own, others, 1) for own in (places, cosines))
    return Neighbours(places, likeness(cosines))


def spread(vectors: Array, guesses: Array, certain: int = 0) -> Array:
    """Each text's probabilities, drawn towards its neighbours'. The first `certain` stay put."""
    places, weights = neighbours(vectors, VOTERS)
    is_mutual = (places[places] == np.arange(len(places))[:, None, None]).any(2)
    weights = np.where(is_mutual, weights, ONE_WAY * weights)
    weights = (weights / weights.sum(1, keepdims=True).clip(1e-12)).astype(FLOAT32)
    first = present = guesses.astype(FLOAT32)
    for _ in range(ROUNDS):
        votes = np.zeros_like(first)
        for voters, weight in zip(places.T, weights.T):
            votes += present[voters] * weight[:, None]
        present = KEPT * first + (1 - KEPT) * votes
        present[:certain] = first[:certain]
    return present
