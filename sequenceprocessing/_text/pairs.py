"""Tables whose rows are pairs of texts, by the names of their columns."""

from __future__ import annotations

import itertools
import re
from collections.abc import Mapping, Sequence

from .contents import are_texts, repeat

_SIDE = re.compile(r"(text|sentence|sent|question|query|utterance|s|q)(1|2|a|b|pair|)")
_SIDES = (("1", "2"), ("a", "b"), ("", "pair"), ("", "2"))
_QUESTIONS = ("query", "question")
_PARTNERS = {
    "premise": ("hypothesis",),
    "anchor": ("positive",),
    "claim": ("evidence",),
    **dict.fromkeys(_QUESTIONS, ("passage", "context", "paragraph", "document", "doc", "positive")),
}
_NEGATIVE = re.compile(r"(hard)?neg(ative)?[0-9]*")


def find_pair(columns: Mapping[int, tuple[str, Sequence[str]]]) -> tuple[int, int] | None:
    """Of these columns, each a plain name and its cells, the first and second sides of a pair."""
    opening = [at for at, (name, _) in columns.items() if _may_open(name)]
    for first, second in itertools.product(opening, columns):
        if _belong_together(columns[first][0], columns[second][0]):
            return first, second
    asking = [at for at in opening if columns[at][0] in _QUESTIONS]
    for first, second in itertools.product(asking, columns):
        if first != second and are_texts(columns[first][1]) and may_be_side(columns[second][1]):
            return first, second
    return None


def may_be_side(cells: Sequence[str]) -> bool:
    """A query may come again and again, as a label does, but a label is seldom so long."""
    is_long = 2 * sum(cell.count(" ") > 3 for cell in cells) > len(cells)
    return are_texts(cells) and (is_long or not repeat(cells))


def names_pair(names: Sequence[str]) -> bool:
    """Whether these plain names show that their row is a header."""
    return any(_belong_together(own, other) for own in filter(_may_open, names) for other in names)


def names_negative(name: str) -> bool:
    return _NEGATIVE.fullmatch(name) is not None


def _may_open(name: str) -> bool:
    return name in _PARTNERS or _SIDE.fullmatch(name) is not None


def _belong_together(name: str, other: str) -> bool:
    first, second = _SIDE.fullmatch(name), _SIDE.fullmatch(other)
    if first and second and first[1] == second[1]:
        return (first[2], second[2]) in _SIDES
    return other in _PARTNERS.get(name, ())
