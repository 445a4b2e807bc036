"""Further columns of a file, as the features of its words."""

from __future__ import annotations

import argparse
import contextlib
import shutil
import tempfile
import warnings
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, Union

from .._text.layout import Request
from .._text.reading import read_whole
from .._text.sentences import Corpus, Sentence
from .._text.words import Word

Columns = Sequence[Union[int, str]]


def feature_columns(arguments: argparse.Namespace, remembered: Columns = ()) -> Columns:
    return arguments.feature_column or remembered


@contextlib.contextmanager
def copied(stream: Any) -> Iterator[Path]:
    """A file with all of a stream, which may be a pipe, to be read once for each column."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "input"
        with path.open("wb") as file:
            shutil.copyfileobj(stream, file)
        yield path


def read_copy(copy: Path, source: str, request: Request) -> Corpus:
    with copy.open("rb") as stream:
        return read_whole(stream, source, request)


def attach(
    sentences: Iterable[Sentence], copy: Path, source: str, request: Request, columns: Columns
) -> list[Corpus]:
    """Gives the words of `sentences`, which `copy` holds, their features.

    Returns a corpus for each column, with its values as the labels.
    """
    request = request._replace(label_names=None)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # what is odd in a label is not in a feature
        corpora = [read_copy(copy, source, request._replace(column=column)) for column in columns]
    for sentence, *others in zip(filter(len, sentences), *(filter(len, own) for own in corpora)):
        if any(other.labels is None or other.words != sentence.words for other in others):
            raise ValueError(
                f"{source}: line {sentence.line}: expected a value for each word in the "
                f"feature columns {', '.join(map(str, columns))}"
            )
        rows = zip(sentence.words, *(other.labels or () for other in others))
        sentence.words = list(map(Word.of, rows))
    return corpora
