"""The best labels that are well formed."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from .._checks import Array
from ..metrics import _split, is_bio

FORBIDDEN = -1e9  # finite, so that a sentence with no legal path still gets its least bad one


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
        self._allowed: list[bytes] = [row.tobytes() for row in allowed]
        self._costs = np.where(allowed, 0, FORBIDDEN)

    def mend(self, path: list[int], scores: Array) -> list[int]:
        """`path`, the best label of each word, if that is well formed; or else the best that is."""
        before = -1
        for label in path:
            if not self._allowed[before][label]:
                return self._viterbi(scores)
            before = label
        return path if self._allowed[before][-1] else self._viterbi(scores)

    def _viterbi(self, scores: Array) -> list[int]:
        steps = self._costs[:-1, :-1].T  # to, from
        best, origins = self._costs[-1, :-1] + scores[0], []
        for row in scores[1:]:
            paths = steps + best
            origins.append(paths.argmax(1))
            best = paths.max(1) + row
        path = [int((best + self._costs[:-1, -1]).argmax())]
        for origin in reversed(origins):
            path.append(int(origin[path[-1]]))
        return path[::-1]
