"""Which texts are learnt from, and which are kept for the report."""

from __future__ import annotations

import numbers
from collections.abc import Hashable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from ...._bridge.arguments import as_integer, as_real
from ...._bridge.arrays import Array
from ...data.checking import as_labelled
from .excerpts import MOST, enough_for, excerpts_of
from .subjects import Rows, Subject

MOST_HELD = 10_000  # texts, which measure an agreement to half a point
LEAST_GOLD = 50  # labelled texts; fewer give no score worth losing them for


class Material(NamedTuple):
    """No text is in `texts` twice, and none that is held out is learnt in any way."""

    texts: list[Any]  # for the teacher to answer
    learnt: list[int]  # places in those
    held: list[int]
    labelled: list[tuple[Any, Array]]  # texts to learn, with their gold rows
    tested: list[tuple[int, Array]]  # places of texts that are held out, with theirs
    excerpts: list[Any]  # for the teacher to answer too
    added: list[int]  # places in those, of the ones to learn


def _key(text: Any) -> Hashable:
    """A text is the same however it is spaced or split into words."""
    return "".join(text.split()) if isinstance(text, str) else _joined(text)


def _joined(parts: Sequence[Any]) -> Hashable:
    keys = tuple(map(_key, parts))
    return "".join(map(str, keys)) if isinstance(parts, list) else keys


def _labelled(subject: Subject, data: Any, name: str) -> list[tuple[Any, Array]]:
    if data is None:
        return []
    found: tuple[list[Any], Rows] = subject.read_labelled(*as_labelled(data), name)
    return list(zip(*found))


def _drawn(keys: Sequence[Hashable], share: float, seed: int) -> set[Hashable]:
    count = min(max(round(share * len(keys)), 1), len(keys) - 1, MOST_HELD)
    return {keys[i] for i in np.random.default_rng(seed).permutation(len(keys))[:count]}


def _excerpts(
    subject: Subject, pool: Mapping[Hashable, Any], each: Any
) -> dict[Hashable, tuple[int, Any]]:
    """Those that are new, each with the place of its text."""
    if each is None:
        each = enough_for(len(pool)) if subject.takes_excerpts() else 0
    elif as_integer(each, "excerpts", 0, MOST) and not subject.takes_excerpts():
        raise ValueError("excerpts: they are for a classifier of single texts")
    drawn = {_key(own): (place, own) for place, own in excerpts_of(list(pool.values()), each)}
    return {key: own for key, own in drawn.items() if key not in pool}


def gather(
    subject: Subject, texts: Any, labelled: Any, dev: Any, excerpts: Any, seed: int
) -> Material:
    """`dev` is a share to hold out, or gold data. A text that has gold labels learns only those."""
    pool: dict[Hashable, Any] = {}
    for text in subject.read(texts):
        if key := _key(text):
            pool.setdefault(key, text)
    if len(pool) < 2:
        raise ValueError(f"texts: expected at least 2 that differ, got {len(pool)}")
    parts = _excerpts(subject, pool, excerpts)
    gold = _labelled(subject, labelled, "labelled")
    of_gold = dict.fromkeys(_key(text) for text, _ in gold)

    if isinstance(dev, numbers.Real):
        if not 0 < (share := as_real(dev, "dev")) < 1:
            raise ValueError(f"dev: expected a share between 0 and 1, got {share}")
        held = _drawn(list(of_gold), share, seed) if share * len(of_gold) >= LEAST_GOLD else set()
        tested = [own for own in gold if _key(own[0]) in held]
        free = [key for key in pool if key not in of_gold]
        held |= _drawn(free if len(free) > 1 else list(pool), share, seed)
    else:
        if dev is None:
            raise TypeError("dev: expected a share to hold out, or labelled data, got None")
        tested = _labelled(subject, dev, "dev")
        held = {_key(text) for text, _ in tested}

    tests = {_key(text): (text, rows) for text, rows in tested}
    pool.update((key, text) for key, (text, _) in tests.items())
    places = {key: place for place, key in enumerate(pool)}
    barred = {*held, *of_gold}
    learnt = [place for key, place in places.items() if key not in barred]
    sources = set(learnt)
    material = Material(
        texts=list(pool.values()),
        learnt=learnt,
        held=[place for key, place in places.items() if key in held],
        labelled=[own for own in gold if _key(own[0]) not in held],
        tested=[(places[key], rows) for key, (_, rows) in tests.items()],
        excerpts=[own for _, own in parts.values()],
        added=[
            place
            for place, (key, (source, _)) in enumerate(parts.items())
            if source in sources and key not in barred
        ],
    )
    if not material.learnt and not material.labelled:
        raise ValueError("dev: it holds every one of the texts, so none is left to learn from")
    return material
