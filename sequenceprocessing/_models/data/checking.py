"""The one checker of users' collections: lists, iterables, NumPy arrays and pandas columns."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Set
from typing import Any

import numpy as np

from ..._bridge.arrays import Array, as_numbers
from ..._text.sentences import Sentence


def as_rows(data: Any, name: str, expected: str, got: str = "got") -> Iterable[Any]:
    """The rows of any ordered collection, which may be a stream or a table of one column."""
    if type(data) is list:
        return data
    if hasattr(data, "columns"):  # iterating over it would give the columns' names
        columns = list(data.columns)
        if len(columns) != 1:
            raise TypeError(
                f"{name}: expected {expected}, got a table; "
                f"choose a column of {columns!r:.80}, or call to_numpy"
            )
        data = data[columns[0]]
    if isinstance(data, (str, bytes, Mapping, Set)) or not isinstance(data, Iterable):
        advice = "; wrap a text in a list, give raw text to a tagger's extract, or read a file"
        advice = f"{advice} with read_corpus" if isinstance(data, str) else ""
        raise TypeError(f"{name}: expected {expected}, {got} {type(data).__name__}{advice}")
    return data


def as_column(data: Any, name: str, expected: str, got: str = "got") -> Iterable[Any]:
    """The same, where a row is one value, as it is in an array of one column."""
    is_column = isinstance(data, np.ndarray) and data.shape[1:] == (1,)
    return as_rows(data[:, 0] if is_column else data, name, expected, got)


def each_text(texts: Any, name: str, expected: str = "a list of texts") -> Iterator[str]:
    if type(texts) is list and set(map(type, texts)) == {str}:
        return iter(texts)
    return _each_checked(texts, name, expected)


def _each_checked(texts: Any, name: str, expected: str) -> Iterator[str]:
    for index, text in enumerate(as_column(texts, name, expected, "got a")):
        if not isinstance(text, str):
            raise TypeError(f"{name}[{index}]: expected a text, got {text!r:.60}")
        yield text


def as_labelled(data: Any) -> tuple[Any, Any]:
    """X and y, from a pair of them or from a corpus, which holds its own labels."""
    is_pair = isinstance(data, (tuple, list)) and len(data) == 2
    return (data[0], data[1]) if is_pair and not isinstance(data[0], Sentence) else (data, None)


def as_sample_weights(weights: Any, count: int) -> Array:
    """A weight for each of `count` items; by default 1."""
    if weights is None:
        return np.ones(count)
    found = np.asarray(as_numbers(np.asarray(weights), "sample_weight"), np.float64)
    if found.shape != (count,):
        raise ValueError(f"sample_weight: expected {count} weights, got shape {found.shape}")
    if not (np.isfinite(found).all() and (found >= 0).all() and found.any()):
        raise ValueError("sample_weight: expected finite weights, none negative and not all zero")
    return found
