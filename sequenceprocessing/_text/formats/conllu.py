"""CoNLL-U, also with further columns, and CoNLL-U Plus, which names its own."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from ..._bridge.arguments import as_choice, as_integer
from ..layout import Column, Layout, Request, option
from ..lines import Line
from ..roles import LEADING_ROWS
from .blocks import Block, as_cell, between, make_sentence, paragraphs

COLUMNS = ("id", "form", "lemma", "upos", "xpos", "feats", "head", "deprel", "deps", "misc")
ID = re.compile(r"[0-9]+([-.][0-9]+)?")
HEADER = re.compile(r"# *global\.columns *= *(.+)")
NO_VALUE = "_"
_TEXT = re.compile(r"# *text *= *(.*)")
_LABEL = re.compile(r"# *label *=")


def decide(sample: Sequence[Line], request: Request) -> Layout:
    skipped = titles(sample)
    layout = _columns([line for line in sample if line.number not in skipped])
    layout = layout._replace(titles=skipped)
    if request.text_column is not None or request.sentence_column is not None:
        raise sample[0].error(f"CoNLL-U takes only {option('column')} and {option('word_column')}")
    word_column = "form" if request.word_column is None else request.word_column
    layout = layout._replace(words=_find(word_column, "word_column", layout))
    column = request.column
    if column is None:
        column = _default_column(sample[0], layout, request.remembered)
    if column is None:
        return layout
    key = None
    if isinstance(column, str) and column.lower() not in layout.names and ":" in column:
        column, key = column.split(":", 1)
    labels = _find(column, "column", layout)
    name = layout.names[labels]
    if request.tagging and (name in ("id", "form") or labels == layout.words):
        raise sample[0].error(
            f"labels cannot be written into {name.upper()}; see {option('column')}"
        )
    remembered = f"{name}:{key}" if key else name or labels
    return layout._replace(labels=labels, key=key, remembered=remembered)


def titles(sample: Sequence[Line]) -> tuple[int, ...]:
    """The lines with no tab above the first word, if they are no comments and it is whole."""
    above: list[int] = []
    for line in sample:
        if "\t" in line.text and not line.text.startswith("#"):
            is_whole = line.text.startswith("1") and line.text.count("\t") == len(COLUMNS) - 1
            return tuple(above) if is_whole and len(above) < LEADING_ROWS else ()
        if line.text and not line.text.startswith(("#", "1 ")):
            above.append(line.number)
    return ()


def _columns(sample: Sequence[Line]) -> Layout:
    """Those that the header names, or else the usual ten and any that follow them."""
    for line in sample:
        if header := HEADER.fullmatch(line.text):
            names = tuple(header[1].lower().split())
            return Layout("conllu", len(names), names, header=line.number)
        if line.text and not line.text.startswith("#"):
            further = max(len(line.text.split("\t")) - len(COLUMNS), 0)
            return Layout("conllu", len(COLUMNS) + further, COLUMNS + ("",) * further)
    return Layout("conllu", len(COLUMNS), COLUMNS)


def _find(column: Column, argument: str, layout: Layout) -> int:
    if isinstance(column, str):
        choices = [name for name in layout.names if name not in ("id", "")]
        return layout.names.index(as_choice(column.lower(), argument, choices))
    return as_integer(column, argument, 1 - layout.width, layout.width - 1) % layout.width


def _default_column(place: Line, layout: Layout, remembered: Column | None) -> Column | None:
    if isinstance(remembered, str):
        field = remembered.lower().partition(":")[0]
        if remembered.lower() in layout.names or field in layout.names:
            return remembered
        missing = field in COLUMNS
    else:
        missing = remembered is not None and remembered >= len(COLUMNS)
        if missing and remembered in range(layout.width):
            return remembered
    if missing:
        raise place.error(
            f"the model's labels are of column {remembered!r}, which this file lacks; "
            f"give {option('column')}, such as misc:label"
        )
    if "upos" in layout.names and layout.names[-1]:
        return "upos"
    rest = [at for at, name in enumerate(layout.names) if name != "id" and at != layout.words]
    return rest[-1] if rest else None


def read(lines: Iterable[Line], layout: Layout) -> Iterator[Block]:
    for part in paragraphs(lines):
        yield between("") if isinstance(part, Line) else _block(part, layout)


def _word_rows(paragraph: Sequence[Line], layout: Layout) -> dict[int, list[str]]:
    """By line: not comments, ranges such as 1-2, or empty nodes such as 2.1."""
    ids = layout.names.index("id") if "id" in layout.names else None
    rows: dict[int, list[str]] = {}
    for line in paragraph:
        row = line.text.split("\t")
        if line.number in layout.titles:
            continue
        if line.text.startswith("#") and (ids == 0 or len(row) != layout.width or len(row) == 1):
            continue
        if len(row) != layout.width or not all(row):
            got = sum(map(bool, row))
            raise line.error(f"expected {layout.width} fields separated by tabs, got {got}")
        expected = str(len(rows) + 1)
        given = expected if ids is None else row[ids]
        if given == expected:
            rows[line.number] = row
        elif given.isdigit() or not ID.fullmatch(given):
            raise line.error(f"expected the id {expected}, got {given[:20]!r}")
    return rows


def _block(paragraph: Sequence[Line], layout: Layout) -> Block:
    rows = _word_rows(paragraph, layout)
    texts = [line.text for line in paragraph]
    if not rows:
        return between(*texts)
    column = layout.labels

    def write(answer: Any) -> list[str]:
        if not isinstance(answer, list):
            kept = [text for text in texts if not _LABEL.match(text)]
            place = sum(line.number in (layout.header, *layout.titles) for line in paragraph)
            return [*kept[:place], f"# label = {as_cell(answer, '')}", *kept[place:]]
        if column is None:
            raise paragraph[0].error("global.columns names no column for the labels; use --json")
        written = {}
        for (number, row), label in zip(rows.items(), answer):
            cell = _with_value(row[column], layout.key, label) if layout.key else as_cell(label)
            written[number] = "\t".join([*row[:column], cell, *row[column + 1 :]])
        return [written.get(line.number, line.text) for line in paragraph]

    assert layout.words is not None
    words = (row[layout.words] for row in rows.values())
    labels = None if column is None else [row[column] for row in rows.values()]
    if labels and layout.key:
        labels = [_value(field, layout.key) for field in labels]
    text = next((found[1] for found in map(_TEXT.match, texts) if found), None)
    return Block(make_sentence(paragraph[0], words, labels, text=text), write, lines=list(rows))


def _value(field: str, key: str) -> str:
    """Of a field such as `name=B-LOC|SpaceAfter=No`."""
    for pair in field.split("|"):
        name, _, value = pair.partition("=")
        if name.lower() == key.lower():
            return value or NO_VALUE
    return NO_VALUE


def _with_value(field: str, key: str, label: Any) -> str:
    pairs = [] if field == NO_VALUE else field.split("|")
    names = [pair.partition("=")[0] for pair in pairs]
    at = next((at for at, name in enumerate(names) if name.lower() == key.lower()), len(pairs))
    name = [*names, key][at]
    pairs[at : at + 1] = [] if label == NO_VALUE else [name + "=" + as_cell(label, "\t|")]
    return "|".join(pairs) or NO_VALUE
