"""Plain text: a sentence a line, with spaces between words."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from ..layout import Layout, Request
from ..lines import Line, rejoined
from .blocks import Block, as_cell, between, make_sentence, without_columns


def decide(sample: Sequence[Line], request: Request) -> Layout:
    return without_columns("text", sample, request)


def read(lines: Iterable[Line], layout: Layout) -> Iterator[Block]:
    if layout.every_row:
        return map(_block, rejoined(lines))
    return (_block(line) if line.text else between("") for line in lines)


def _block(line: Line) -> Block:
    words = line.text.split()  # pasted text has all kinds of spaces

    def write(answer: Any) -> list[str]:
        if not line.text:
            return [""]
        if isinstance(answer, list):
            return [" ".join(f"{word}/{as_cell(label)}" for word, label in zip(words, answer))]
        return [f"{as_cell(answer)}\t{line.text}"]

    return Block(make_sentence(line, words, text=line.text), write)
