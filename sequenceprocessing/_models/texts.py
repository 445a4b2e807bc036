"""The checks of texts that embedders and rerankers are given."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Set
from typing import Any


def as_items(values: Any, name: str, expected: str) -> Iterable[Any]:
    if hasattr(values, "columns"):  # iterating over it would give the columns' names
        raise TypeError(
            f"{name}: expected {expected}, got a {type(values).__name__}; "
            "choose a column, or call to_numpy"
        )
    if isinstance(values, (str, bytes, Mapping, Set)) or not isinstance(values, Iterable):
        raise TypeError(f"{name}: expected {expected}, got a {type(values).__name__}")
    return values


def each_text(texts: Any, name: str) -> Iterator[str]:
    for index, text in enumerate(as_items(texts, name, "a list of texts")):
        if not isinstance(text, str):
            raise TypeError(f"{name}[{index}]: expected a text, got {text!r:.60}")
        yield text


def each_tuple(rows: Any, name: str) -> Iterator[tuple[str, ...]]:
    """Rows of texts, such as pairs."""
    for index, row in enumerate(as_items(rows, name, "a list of pairs of texts")):
        label = f"{name}[{index}]"
        yield tuple(each_text(as_items(row, label, "a pair of texts"), label))
