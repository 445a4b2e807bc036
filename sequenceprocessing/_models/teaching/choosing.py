"""Which texts are most worth a label: those that stand for many others that a model doubts."""

from __future__ import annotations

import collections
import heapq
from collections.abc import Hashable, Iterable, Sequence
from typing import Callable

import numpy as np

from ..._bridge.arrays import Array
from ..tasks.nearest import nearest
from .neighbours import likeness, neighbours

LEAST_NEIGHBOURS = 30  # that a text may stand for
SHORTLIST = 10  # times as many as are wanted, of the most doubtful
REPEATED = 0.3  # of its doubt is left to a word, each time that a chosen sentence has it


def _greedily(size: int, count: int, gain: Callable[[int], float]) -> Iterable[int]:
    """The best, again and again. The caller lowers the gains in between, and never raises one."""
    heap = [(-gain(place), place) for place in range(size)]
    heapq.heapify(heap)
    while heap and count:
        _, place = heapq.heappop(heap)
        present = (-gain(place), place)
        if heap and present > heap[0]:
            heapq.heappush(heap, present)
        else:
            count -= 1
            yield place


def typical(vectors: Array, count: int, known: Array, worth: Array | None = None) -> list[int]:
    """Each in turn brings the most texts nearer to a chosen or `known` one (facility location)."""
    size = len(vectors)
    others, alike = neighbours(vectors, max(LEAST_NEIGHBOURS, size // count))
    members = np.column_stack([np.arange(size), others])
    alike = np.column_stack([np.ones(size), alike])
    weights = np.ones(size) if worth is None else worth
    covered = likeness(nearest(vectors, known, 1)[1]).sum(1, dtype=np.float64)

    def gain(place: int) -> float:
        own = members[place]
        return float((alike[place] - covered[own]).clip(0) @ weights[own])

    chosen = []
    for place in _greedily(size, count, gain):
        chosen.append(place)
        covered[members[place]] = np.maximum(covered[members[place]], alike[place])
    return chosen


def doubts(probabilities: Array, multi_label: bool = False) -> Array:
    """For each row, from 0 to 1: how near its answer is to being another."""
    if multi_label or probabilities.shape[1] < 2:
        return np.asarray(1 - np.abs(2 * probabilities - 1).min(1))
    second, best = np.partition(probabilities, -2)[:, -2:].T
    return np.asarray(1 - (best - second))


def doubtful_texts(vectors: Array, doubt: Array, count: int) -> list[int]:
    shortlist = np.argsort(-doubt, kind="stable")[: SHORTLIST * count]
    chosen = typical(vectors[shortlist], count, vectors[:0], doubt[shortlist])
    return list(shortlist[chosen].tolist())


def doubtful_sentences(sentences: Sequence[dict[Hashable, float]], count: int) -> list[int]:
    """Of sentences, each as the doubt about each of its words: the most doubt that is new."""
    left: dict[Hashable, float] = collections.defaultdict(lambda: 1.0)

    def gain(place: int) -> float:
        return sum(doubt * left[word] for word, doubt in sentences[place].items())

    chosen = []
    for place in _greedily(len(sentences), count, gain):
        chosen.append(place)
        for word in sentences[place]:
            left[word] *= REPEATED
    return chosen
