"""Pairs of texts and their scores, from lists, tables and corpora."""

from __future__ import annotations

import math
import numbers
import re
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from ..._text.sentences import Pair, Sentence
from ..._text.suspicions import as_number
from .checking import as_column, as_rows, each_text
from .dataset import Dataset

PAIRS = "a list of pairs of texts"
_THOUSANDS = re.compile(r"[-+]?[1-9][0-9]{0,2},[0-9]{3}")


def table_rows(data: Any, most: float = math.inf) -> Any:
    """A table of two columns, or up to `most`, as a list of its rows. Anything else as it is."""
    if not hasattr(data, "columns") or not 2 <= len(data.columns) <= most:
        return data
    rows = zip(*(data[name] for name in data.columns))
    return [Pair(*row) if len(row) == 2 else row for row in rows]


def _texts_of(row: Any, name: str) -> tuple[str, ...]:
    if not isinstance(row, Sentence):
        return tuple(each_text(row, name, "a pair of texts"))
    if row.pair is None:
        raise ValueError(f"{name}: expected a pair of texts, got one text; see pair_column")
    return (*row.pair, *row.negatives)


def _pair_of(row: Any, name: str) -> Pair:
    texts = _texts_of(row, name)
    if len(texts) != 2:
        raise ValueError(f"{name}: expected 2 texts, got {len(texts)}")
    return Pair(*texts)


def each_pair(rows: Any, name: str) -> Iterable[Pair]:
    for index, row in enumerate(as_rows(table_rows(rows), name, PAIRS)):
        yield _pair_of(row, f"{name}[{index}]")


def each_text_or_pair(rows: Any, name: str) -> Iterable[str | Pair]:
    for index, row in enumerate(as_column(table_rows(rows), name, "a list of texts or pairs")):
        yield row if isinstance(row, str) else _pair_of(row, f"{name}[{index}]")


def as_score(given: Any) -> float:
    """A finite number, which may be written out, as a file's are."""
    number = as_number(given.strip()) if isinstance(given, str) else given
    if isinstance(number, (numbers.Real, np.bool_)) and abs(float(number)) < 1e18:
        return float(number)
    if given is None:
        raise ValueError("expected a finite number, but it is missing")
    kind = ValueError if isinstance(given, (str, numbers.Real)) else TypeError
    raise kind(f"expected a finite number, got {given!r:.40}")


def refuse_thousands(scores: Sequence[Any], name: str) -> None:
    """A comma is a decimal one only if some number shows that it cannot part thousands."""
    commas = [own.strip() for own in scores if isinstance(own, str) and "," in own]
    if commas and all(map(_THOUSANDS.fullmatch, commas)):
        raise ValueError(
            f"{name}: cannot tell whether the comma of {commas[0]!r} parts thousands or decimals; "
            "write the numbers with no commas"
        )


def read_pairs(X: Any, y: Any, name: str) -> Dataset:
    """An item is two texts and any negatives. Its gold is its score, or nothing if none has one."""
    path = getattr(X, "path", None)
    rows = list(as_rows(table_rows(X), name, PAIRS))
    if not rows:
        raise ValueError(f"{path or name}: there are no pairs")
    scores = _scores(rows, y)

    def place(index: int, listed: str) -> str:
        line = getattr(rows[index], "line", None)
        return f"{path}: line {line}" if path and line else f"{listed}[{index}]"

    items = [_texts_of(row, place(index, name)) for index, row in enumerate(rows)]
    gold: list[list[float]] = [[] for _ in rows]
    for index, texts in enumerate(items):
        if len(texts) < 2 or (scores and len(texts) > 2):
            raise ValueError(f"{place(index, name)}: expected 2 texts, got {len(texts)}")
    for index, given in enumerate(scores):
        try:
            gold[index].append(as_score(given))
        except (ValueError, TypeError) as error:
            raise type(error)(f"{place(index, 'scores')}: {error}") from None
    refuse_thousands(scores, path or "scores")
    return Dataset(items, gold, np.ones(len(rows)), path=path)


def _scores(rows: Sequence[Any], y: Any) -> list[Any]:
    if y is None:
        labels = [getattr(row, "label", None) for row in rows]
        return labels if any(label is not None for label in labels) else []
    scores = list(as_column(y, "scores", "a number for each pair"))
    if len(scores) != len(rows):
        raise ValueError(f"scores: expected one for each of {len(rows)} pairs, got {len(scores)}")
    return scores


def scores_in(gold: Sequence[Sequence[float]]) -> Any:
    return np.array([own[0] for own in gold])


def refuse_equal(data: Dataset) -> None:
    if np.ptp(scores := scores_in(data.gold)) == 0:
        raise ValueError(f"scores: every one is {scores[0]:g}, so there is nothing to learn")
