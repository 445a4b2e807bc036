"""Choosing a reader from a file's content."""

from __future__ import annotations

import itertools
import os
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

from .._bridge.arguments import as_choice, as_integer
from . import formats
from .lines import Line, read_lines
from .sentences import MAX_FILE, MAX_LINE, Block, Corpus, CorpusError

FORMATS = ("starlang", "columns", "conllu", "text")
SAMPLE_LINES = 200
_TAG = re.compile(r"O|[BIESLU]-.+")
_LABEL = re.compile(_TAG.pattern + r"|[A-Z][A-Z0-9_$+|-]*")
_COMMENT = re.compile(r"# *(sent_id|text|newdoc|global.columns)\b.* = ")


def _sample(lines: Iterator[Line]) -> list[Line]:
    """The first lines, with each run of blank ones cut to one, so that none can hide the text."""
    sample: list[Line] = []
    size = 0
    for line in lines:
        if line.text or len(sample) < SAMPLE_LINES or sample[-1].text:
            sample.append(line)
            size += len(line.text)
        if size and line.text and (len(sample) >= SAMPLE_LINES + 50 or size > MAX_LINE):
            break
    return sample


def _usual_width(sample: Sequence[Line]) -> int:
    widths = Counter(
        len(formats.split_fields(line.text)) for line in sample if not formats.is_separator(line)
    )
    return widths.most_common(1)[0][0] if widths else 1


def _detect(sample: Sequence[Line], doubtful: str) -> str:
    """`doubtful` is for lines of equal width that show no other sign of being columns."""
    texts = [line.text for line in sample if line.text]
    if not texts:
        return "text"
    if formats.split_words(texts[0])[0] == "<S>" or {"<S>", "</S>"} & set(map(str.strip, texts)):
        return "starlang"
    first = next((text.split("\t") for text in texts if not text.startswith("#")), [""])
    if (len(first) == 10 and formats.CONLLU_ID.fullmatch(first[0])) or _COMMENT.match(texts[0]):
        return "conllu"

    rows = [formats.split_fields(line.text) for line in sample if not formats.is_separator(line)]
    width = _usual_width(sample)
    usual = [row for row in rows if len(row) == width]
    # Capitals alone prove little in a few lines: a sentence can end in NYC.
    label = _LABEL if len(usual) >= (2 if width == 2 else 5) else _TAG
    runs = [
        len(list(run)) for gap, run in itertools.groupby(sample, formats.is_separator) if not gap
    ]
    signs = (
        len(rows) < len(texts),  # -DOCSTART-
        2 * sum("\t" in text.strip() for text in texts) >= len(texts),
        width > 1 and sum(bool(label.fullmatch(row[-1])) for row in usual) >= max(len(rows) / 2, 2),
        len(runs) > 1 and max(runs) > 1 and len(usual) >= 0.8 * len(rows),
    )
    if any(signs):
        return "columns"
    return doubtful if len(usual) == len(rows) and (len(rows) > 1 or _is_pair(rows[0])) else "text"


def _is_pair(row: list[str]) -> bool:
    return len(row) == 2 and bool(_LABEL.fullmatch(row[1]))


def _conllu_column(column: int | str, name: str) -> int:
    if isinstance(column, str):
        return formats.CONLLU_COLUMNS.index(
            as_choice(column.lower(), name, formats.CONLLU_COLUMNS[1:])
        )
    return as_integer(column, name, -9, 9) % 10


def read_blocks(
    stream: Any,
    source: str,
    format: str | None = None,
    column: int | str | None = None,
    word_column: int | str | None = None,
    doubtful: str = "columns",
) -> tuple[str, Iterator[Block]]:
    """The format of a buffered binary stream, and its blocks, read as they are asked for."""
    lines = read_lines(stream, source)
    sample = [] if format in ("starlang", "conllu", "text") else _sample(lines)
    format = _detect(sample, doubtful) if format is None else as_choice(format, "format", FORMATS)
    every = itertools.chain(sample, lines)
    if format == "conllu":
        words = _conllu_column("form" if word_column is None else word_column, "word_column")
        return format, formats.read_conllu(
            every, words, _conllu_column("upos" if column is None else column, "column")
        )
    if format == "columns":
        if isinstance(column, str) or isinstance(word_column, str):
            raise CorpusError(
                f"{source}: only CoNLL-U has named columns; give a number, counted from 0"
            )
        label_column = None if column is None else as_integer(column, "column")
        return format, formats.read_columns(
            every, _usual_width(sample), as_integer(word_column or 0, "word_column"), label_column
        )
    if column is not None or word_column is not None:
        raise CorpusError(f"{source}: a column was chosen, but the format is {format}")
    return format, (formats.read_starlang if format == "starlang" else formats.read_text)(every)


def read_corpus(
    path: str | os.PathLike[str],
    format: str | None = None,
    *,
    column: int | str | None = None,
    word_column: int | str | None = None,
) -> Corpus:
    """Reads a file of sentences. Words and labels come back in Unicode's composed form, NFC.

    `format` is "starlang", "columns", "conllu" or "text"; by default the content decides. `column`
    holds the labels: by default the last, or "upos" in CoNLL-U. Columns count from 0.
    """
    source = os.fspath(path)
    with open(source, "rb") as stream:
        size = os.fstat(stream.fileno()).st_size
        if size > MAX_FILE:
            raise CorpusError(f"{source}: {size:,} bytes is past the limit of {MAX_FILE:,}")
        format, blocks = read_blocks(stream, source, format, column, word_column)
        corpus = Corpus(
            (block.sentence for block in blocks if block.sentence is not None), source, format
        )
    if not any(corpus):
        raise CorpusError(f"{source}: the corpus is empty")
    return corpus
