"""A reader for each format. Each yields Blocks, which can write themselves back with new labels."""

from __future__ import annotations

import itertools
import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from .lines import BLANKS, Line
from .sentences import MAX_WORDS, Block, Sentence

CONLLU_COLUMNS = ("id", "form", "lemma", "upos", "xpos", "feats", "head", "deprel", "deps", "misc")
CONLLU_ID = re.compile(r"[0-9]+([-.][0-9]+)?")
DOCUMENT_START = "-DOCSTART-"
_WORD = re.compile(f"[^{BLANKS}]+")


def split_words(text: str) -> list[str]:
    return _WORD.findall(text)


def split_fields(text: str) -> list[str]:
    """By tabs if the line has one between fields, so that a word may hold a space."""
    if "\t" not in text.lstrip(BLANKS):
        return split_words(text)
    return [field.strip(" ") for field in text.split("\t") if field.strip(" ")]


def _composed(texts: Iterable[str]) -> list[str]:
    return [unicodedata.normalize("NFC", text) for text in texts]


def _sentence(
    line: Line, words: Iterable[str], labels: Iterable[str] | None = None, label: str | None = None
) -> Sentence:
    return Sentence(
        _composed(words),
        None if labels is None else _composed(labels),
        label and _composed([label])[0],
        line=line.number,
    )


def _check_length(line: Line, count: int) -> None:
    if count > MAX_WORDS:
        raise line.error(f"a sentence is longer than the limit of {MAX_WORDS:,} words")


def _between(line: Line) -> Block:
    return Block(None, lambda _: [line.text])


def _paragraphs(
    lines: Iterable[Line], separates: Any = lambda line: not line.text
) -> Iterator[list[Line] | Line]:
    """Each run of lines as a list, and each separator alone."""
    for separating, run in itertools.groupby(lines, separates):
        if separating:
            yield from run
        else:
            paragraph = list(itertools.islice(run, MAX_WORDS + 1))
            _check_length(paragraph[-1], len(paragraph))
            yield paragraph


def _starlang_block(opening: Line, rows: list[list[str]]) -> Block:
    label = " ".join(split_words(opening.text)[1:]) or None

    def write(labels: Any) -> list[str]:
        if isinstance(labels, str):
            return [f"<S> {labels}", *(_starlang_row(*row) for row in rows), "</S>"]
        return [
            opening.text,
            *(_starlang_row(row[0], own) for row, own in zip(rows, labels)),
            "</S>",
        ]

    labelled = len(rows[0]) == 2 if rows else label is None
    return Block(
        _sentence(
            opening, (row[0] for row in rows), (row[1] for row in rows) if labelled else None, label
        ),
        write,
    )


def _starlang_row(*fields: str) -> str:
    return ("\t" if any(" " in field for field in fields) else " ").join(fields)


def read_starlang(lines: Iterable[Line]) -> Iterator[Block]:
    opening: Line | None = None
    rows: list[list[str]] = []
    for line in lines:
        fields = split_fields(line.text)
        if not fields:
            if opening is None:
                yield _between(line)
        elif fields[0] == "<S>":
            if opening is not None:
                raise line.error(
                    f"<S> comes before the sentence from line {opening.number} has its </S>"
                )
            opening, rows = line, []
        elif opening is None:
            raise line.error(f"expected <S>, got {line.text[:40]!r}")
        elif fields == ["</S>"]:
            yield _starlang_block(opening, rows)
            opening = None
        elif len(fields) > 2 or fields[0] == "</S>":
            raise line.error(f"expected a word and at most one label, got {line.text[:40]!r}")
        elif rows and len(fields) != len(rows[0]):
            raise line.error("some words of this sentence have a label and some have none")
        else:
            rows.append(fields)
            _check_length(line, len(rows))
    if opening is not None:
        raise opening.error("this sentence has no </S>; is the file cut short?")


def _column_block(
    paragraph: Sequence[Line], width: int, word_column: int, column: int | None
) -> Block:
    rows = [split_fields(line.text) for line in paragraph]
    for line, row in zip(paragraph, rows):
        if len(row) != width:
            raise line.error(f"expected {width} column(s), as on most lines, got {len(row)}")
    if column is None and width > 1:
        column = -1
    for index in (word_column, column or 0):
        if not -width <= index < width:
            raise paragraph[0].error(
                f"there is no column {index}: the file has {width}, counted from 0"
            )
    if column is not None and (column - word_column) % width == 0:
        raise paragraph[0].error(f"column {column} cannot hold both the words and the labels")

    def write(labels: Any) -> list[str]:
        own = [labels] * len(rows) if isinstance(labels, str) else labels
        tabbed = (width == 1 or "\t" in line.text.lstrip(BLANKS) for line in paragraph)
        return [
            line.text + ("\t" if tab else " ") + label
            for line, tab, label in zip(paragraph, tabbed, own)
        ]

    words = (row[word_column] for row in rows)
    return Block(
        _sentence(paragraph[0], words, None if column is None else (row[column] for row in rows)),
        write,
    )


def is_separator(line: Line) -> bool:
    return not line.text or split_words(line.text[:40])[:1] == [DOCUMENT_START]


def read_columns(
    lines: Iterable[Line], width: int, word_column: int, column: int | None
) -> Iterator[Block]:
    for part in _paragraphs(lines, is_separator):
        yield (
            _between(part)
            if isinstance(part, Line)
            else _column_block(part, width, word_column, column)
        )


def _conllu_block(paragraph: Sequence[Line], word_column: int, column: int) -> Block:
    words: dict[int, list[str]] = {}  # not comments, ranges such as 1-2 or empty nodes such as 2.1
    for line in paragraph:
        row = line.text.split("\t")
        if line.text.startswith("#"):
            continue
        if len(row) != len(CONLLU_COLUMNS) or not all(row):
            raise line.error(f"expected 10 fields separated by tabs, got {sum(map(bool, row))}")
        if not CONLLU_ID.fullmatch(row[0]) or (row[0].isdigit() and row[0] != str(len(words) + 1)):
            raise line.error(f"expected the id {len(words) + 1}, got {row[0][:20]!r}")
        if row[0].isdigit():
            words[line.number] = row

    def write(labels: Any) -> list[str]:
        if isinstance(labels, str):
            return [f"# label = {labels}", *(line.text for line in paragraph)]
        rows = {
            number: [*row[:column], label, *row[column + 1 :]]
            for (number, row), label in zip(words.items(), labels)
        }
        return [
            "\t".join(rows[line.number]) if line.number in rows else line.text for line in paragraph
        ]

    if not words:
        return Block(None, lambda _: [line.text for line in paragraph])
    labels = [row[column] for row in words.values()]
    return Block(
        _sentence(
            paragraph[0],
            (row[word_column] for row in words.values()),
            None if set(labels) == {"_"} else labels,
        ),
        write,
    )


def read_conllu(lines: Iterable[Line], word_column: int, column: int) -> Iterator[Block]:
    for part in _paragraphs(lines):
        yield _between(part) if isinstance(part, Line) else _conllu_block(part, word_column, column)


def _text_block(line: Line) -> Block:
    words = line.text.split()  # pasted text has all kinds of spaces
    _check_length(line, len(words))

    def write(labels: Any) -> list[str]:
        return [
            f"{labels}\t{line.text}"
            if isinstance(labels, str)
            else " ".join(map("/".join, zip(words, labels)))
        ]

    return Block(_sentence(line, words), write)


def read_text(lines: Iterable[Line]) -> Iterator[Block]:
    return (_text_block(line) if line.text else _between(line) for line in lines)
