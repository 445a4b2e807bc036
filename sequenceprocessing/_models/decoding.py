"""The best labels that are well formed."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from .._bridge.arrays import Array
from ..metrics import _split, is_bio


def marks_ends(labels: Sequence[str] | set[str]) -> bool:
    """Whether BIO-like labels are IOBES or BILOU."""
    return any(_split(label)[0] in "ES" for label in labels)


def opened(labels: Sequence[str]) -> list[str]:
    """The same spans, each starting with B, as IOB1 and slips of annotation do not."""
    return [
        "B" + label[1:] if label[0] == "I" and (before == "O" or before[1:] != label[1:]) else label
        for before, label in zip(["O", *labels], labels)
    ]


class Decoder:
    """Knows which label may follow which. The extra, last label is the edge of the sentence."""

    def __init__(self, classes: Sequence[str]) -> None:
        self.bio = is_bio(classes)
        if not self.bio:
            return
        roles, kinds = (np.array(side) for side in zip(*map(_split, [*classes, "O"])))
        inside, continuing = np.isin(roles, ["B", "I"])[:, None], np.isin(roles, ["I", "E"])
        allowed = np.where(
            continuing, inside & (kinds[:, None] == kinds), ~inside if marks_ends(classes) else True
        )
        tags = set(map(_split, classes))
        needed = "BE" if marks_ends(classes) else "B"
        if any(
            (other, kind) not in tags for role, kind in tags if role in "BIE" for other in needed
        ):
            allowed[:] = True  # another scheme, such as IOE, whose spans these rules would forbid
        self._allowed: list[bytes] = [row.tobytes() for row in allowed]

    def mend(self, path: list[int], scores: Array) -> list[int]:
        """`path`, the best label of each word, if that is well formed; or else the best that is."""
        allowed, before = self._allowed, -1
        for label in [*path, -1]:
            if not allowed[before][label]:
                break
            before = label
        else:
            return path
        # A path that loses less than a margin has no label that does, so the search can be narrow.
        losses, margin = scores.max(1, keepdims=True) - scores, 2.0
        while True:
            near = losses <= margin
            loss, found = self._viterbi(losses, near)
            if loss <= margin or near.all() or not math.isfinite(margin):
                return found or path
            margin = min(loss, 2 * margin)

    def _viterbi(self, losses: Array, near: Array) -> tuple[float, list[int]]:
        """The least loss, and its path, over the labels that are `near`."""
        steps: list[list[tuple[int, float]]] = [[] for _ in losses]
        words, labels = near.nonzero()
        for word, label, loss in zip(words.tolist(), labels.tolist(), losses[near].tolist()):
            steps[word].append((label, loss))
        allowed = self._allowed
        paths: list[tuple[float, int, Any]] = [
            (0.0, -1, None)
        ]  # loss, label, the path before; best first
        for options in [*steps, [(-1, 0.0)]]:
            longer = []
            for label, loss in options:
                for path in paths:
                    if allowed[path[1]][label]:
                        longer.append((path[0] + loss, label, path))
                        break
            if not longer:
                return math.inf, []
            paths = sorted(longer)
        found, link = [], paths[0][2]
        while link[2]:
            found.append(link[1])
            link = link[2]
        return paths[0][0], found[::-1]
