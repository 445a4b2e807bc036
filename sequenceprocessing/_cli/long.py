"""`--long` and `--max-length`. A command warns once, however many batches it reads."""

from __future__ import annotations

import argparse
import warnings
from collections.abc import Sequence
from typing import Any, Callable, TypeVar

from .._feedback import TruncationWarning
from .._models.network.long import WAYS
from .output import complain

T = TypeVar("T")


def add_long(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--long", choices=WAYS, default="cut", help="what to do with more than the model reads"
    )


class LongTexts:
    """Counts what is cut, and says so on leaving."""

    def __init__(self, way: str, source: str) -> None:
        self._way = way
        self._source = source
        self._read = self._cut = 0

    def __enter__(self) -> LongTexts:
        return self

    def __exit__(self, error: object, *_: object) -> None:
        if self._cut and error is None:
            complain(
                "warning",
                f"{self._source}: {self._cut:,} of {self._read:,} texts were longer than the model "
                "reads, and the rest was cut; --long windows reads it all",
            )

    def answer(self, call: Callable[..., T], texts: Sequence[Any]) -> T:
        """`call(texts, long=...)`, for the next texts of the source."""
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", TruncationWarning)
            answers = call(texts, long="windows" if self._way == "windows" else "cut")
        for warning in (own.message for own in caught):
            if not isinstance(warning, TruncationWarning):
                complain("warning", str(warning))
            elif self._way == "error":
                number = self._read + warning.places[0] + 1
                raise ValueError(f"{self._source}: text {number} is longer than the model reads")
            else:
                self._cut += len(warning.places)
        self._read += len(texts)
        return answers
