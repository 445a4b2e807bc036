"""More for a teacher to answer where texts are few: runs of their words.

An answer to a whole text does not say which of its words decided it. Answers to its parts do.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

PLENTY = 40_000  # texts and excerpts together, past which none are made unasked
USUAL = 4  # from each text, if that does not pass it
MOST = 100
LONGEST = 48  # words, so that long texts cost the teacher little more than they did


def enough_for(texts: int) -> int:
    """How many to take from each of so many texts."""
    return min(math.ceil(PLENTY / texts) - 1, USUAL)


def excerpts_of(texts: Sequence[Any], each: int) -> Iterator[tuple[int, Any]]:
    """Each with the place of its text, which is a string or a list of words. They may repeat.

    They follow from the texts alone, so that students of any seed can share the answers.
    """
    rng = np.random.default_rng(0)
    for place, text in enumerate(texts if each else ()):
        words = text.split() if isinstance(text, str) else text
        for _ in range(each if len(words) > 2 else 0):
            start, stop = sorted(rng.choice(len(words) + 1, 2, replace=False))
            run = words[start : min(stop, start + LONGEST)]
            yield place, " ".join(run) if isinstance(text, str) else run
