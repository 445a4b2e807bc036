"""Tables whose rows are pairs of texts, of which no side may be dropped unasked."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence

from .contents import are_texts

_SIDE = re.compile(r"(text|sentence|sent|question|query|utterance|s|q)(1|2|a|b|pair|)")
_SIDES = ({"1", "2"}, {"a", "b"}, {"", "pair"}, {"", "2"})
_QUESTIONS = ("query", "question")
_PARTNERS = {
    "premise": ("hypothesis",),
    "anchor": ("positive",),
    "claim": ("evidence",),
    **dict.fromkeys(_QUESTIONS, ("passage", "context", "paragraph", "document", "doc")),
}


def find_pair(columns: Mapping[int, tuple[str, Sequence[str]]]) -> list[int] | None:
    """Two of these columns, each a plain name and its cells, that are the sides of a pair."""
    for first, (name, cells) in columns.items():
        if name in _PARTNERS or _SIDE.fullmatch(name):
            for second, (other, others) in columns.items():
                asks = name in _QUESTIONS and are_texts(cells) and are_texts(others)
                if first != second and (asks or _belong_together(name, other)):
                    return sorted((first, second))
    return None


def _belong_together(name: str, other: str) -> bool:
    first, second = _SIDE.fullmatch(name), _SIDE.fullmatch(other)
    if first and second and first[1] == second[1]:
        return {first[2], second[2]} in _SIDES
    return other in _PARTNERS.get(name, ())
