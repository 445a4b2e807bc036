"""Starlang's format: a word a line, between `<S>` and `</S>`."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from ..layout import Layout, Request
from ..lines import Line, split_fields, split_words
from .blocks import Block, as_cell, between, check_length, make_sentence, without_columns


def decide(sample: Sequence[Line], request: Request) -> Layout:
    return without_columns("starlang", sample, request)


def read(lines: Iterable[Line], layout: Layout) -> Iterator[Block]:
    opening: Line | None = None
    rows: list[list[str]] = []
    numbers: list[int] = []
    for line in lines:
        fields = split_fields(line.text)
        if not fields:
            if opening is None:
                yield between("")
        elif fields[0] == "<S>":
            if opening is not None:
                raise line.error(
                    f"<S> comes before the sentence from line {opening.number} has its </S>"
                )
            opening = line
            rows = []
            numbers = []
        elif opening is None:
            raise line.error(f"expected <S>, got {line.text[:40]!r}")
        elif fields == ["</S>"]:
            yield _block(opening, rows)._replace(lines=numbers)
            opening = None
        elif len(fields) > 2 or fields[0] == "</S>":
            raise line.error(f"expected a word and at most one label, got {line.text[:40]!r}")
        elif rows and len(fields) != len(rows[0]):
            raise line.error("some words of this sentence have a label and some have none")
        else:
            rows.append(fields)
            numbers.append(line.number)
            check_length(line, len(rows))
    if opening is not None:
        raise opening.error("this sentence has no </S>; is the file cut short?")


def _block(opening: Line, rows: list[list[str]]) -> Block:
    label = " ".join(split_words(opening.text)[1:]) or None

    def write(answer: Any) -> list[str]:
        if isinstance(answer, list):
            tagged = (_row(row[0], as_cell(own)) for row, own in zip(rows, answer))
            return [opening.text, *tagged, "</S>"]
        return [f"<S> {as_cell(answer)}", *(_row(*row) for row in rows), "</S>"]

    labelled = len(rows[0]) == 2 if rows else label is None
    labels = (row[1] for row in rows) if labelled else None
    return Block(make_sentence(opening, (row[0] for row in rows), labels, label), write)


def _row(*fields: str) -> str:
    return ("\t" if any(" " in field for field in fields) else " ").join(fields)
