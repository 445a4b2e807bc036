"""fastText's format: `__label__a __label__b some text`."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from ..layout import Layout, Request
from ..lines import Line, rejoined
from .blocks import Block, as_cell, between, text_block, without_columns

LABEL = re.compile(r"(?<!\S)__label__(\S+)\s*", re.IGNORECASE)
_COMMENTS = re.compile(r" __comment__.*")  # which doccano puts after the text


def decide(sample: Sequence[Line], request: Request) -> Layout:
    return without_columns("fasttext", sample, request)


def read(lines: Iterable[Line], layout: Layout) -> Iterator[Block]:
    lines = rejoined(lines, lambda line: not layout.every_row or bool(LABEL.search(line.text)))
    return (_block(line) if line.text else between("") for line in lines)


def _block(line: Line) -> Block:
    labels = list(dict.fromkeys(LABEL.findall(line.text)))
    text = LABEL.sub("", _COMMENTS.sub("", line.text)).strip()

    def write(answer: Any) -> list[str]:
        if isinstance(answer, list):
            raise ValueError("fastText's format has no place for a tagger's labels; use --json")
        given = answer if isinstance(answer, tuple) else () if answer is None else (answer,)
        return [" ".join([*("__label__" + as_cell(label, " \t") for label in given), text])]

    label = labels if len(labels) > 1 else next(iter(labels), None)
    return text_block(line, text, label, write)
