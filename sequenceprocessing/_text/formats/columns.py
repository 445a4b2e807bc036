"""CoNLL's columns: a word a line, and a blank line after each sentence."""

from __future__ import annotations

import itertools
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from ..contents import are_tags
from ..layout import Layout, Request, option
from ..lines import Line, is_tabbed, split_fields
from ..roles import LEADING_ROWS, Columns, Row, named_header
from ..schemes import is_tag
from .blocks import (
    Block,
    as_cell,
    between,
    check_length,
    for_each_word,
    make_sentence,
    new_name,
    starts_sentence,
)

_DOCUMENT_START = re.compile(r'[ \t]*"?-DOCSTART-"?([ \t]|$)')
# Any other line that starts with # is a comment only if it does not fit the columns.
KEYED_COMMENT = re.compile(
    r"# *[\w.]+( id)? = |# (id|sent_id|doc_id|newdoc|newpar)[ \t]+\S+[ \t]+\S"
)
_QUOTED = re.compile(r'"((?:[^"]|"")+)"')


def is_separator(line: Line) -> bool:
    return not line.text or _DOCUMENT_START.match(line.text) is not None


def sample_rows(sample: Sequence[Line]) -> list[Row]:
    """The lines that may be words. Those that may be comments too have no say in the layout."""
    lines = [line for line in sample if not is_separator(line)]
    lines = [line for line in lines if not line.text.startswith(("# ", "#\t"))] or lines
    return [
        Row(line, split_fields(line.text)) for line in lines if not KEYED_COMMENT.match(line.text)
    ]


def usual_width(rows: Sequence[Row]) -> int:
    return Counter(len(row.cells) for row in rows).most_common(1)[0][0] if rows else 1


def count_paragraphs(sample: Sequence[Line]) -> int:
    """Double spacing makes none."""
    runs = [len(list(run)) for gap, run in itertools.groupby(sample, is_separator) if not gap]
    return len(runs) if max(runs, default=0) > 1 else 1


def decide(sample: Sequence[Line], request: Request) -> Layout:
    if request.text_column is not None or request.sentence_column is not None:
        raise sample[0].error(f"only a table has such a column; give {option('format')} csv")
    rows = sample_rows(sample)
    if not rows:
        return Layout("columns", 1, words=0)
    layout = Layout("columns", _width(rows), quoted=_are_quoted(rows))
    rows = [Row(row.line, _cells(row.line, layout)) for row in rows]
    titles, header = _preamble(rows, layout.width, request)
    names = rows[header].cells if header is not None else []
    data = rows[titles + (header is not None) :]
    if names and len(names) != layout.width:
        raise rows[titles].line.error(
            f"the header names {len(names)} column(s), but most lines have {layout.width}"
        )
    layout = layout._replace(
        titles=tuple(row.line.number for row in rows[:titles]),
        header=rows[titles].line.number if names else None,
        delimiter="\t" if 2 * sum(is_tabbed(row.line.text) for row in data) > len(data) else " ",
    )
    fitting = [row.cells for row in data if len(row.cells) == layout.width]
    if not fitting and not names:
        fitting = [["?"] * layout.width]  # `read` names the first line that is broken
    columns = Columns(rows[titles].line, names, fitting, request, count_paragraphs(sample))
    return columns.of_words(layout)


def _width(rows: Sequence[Row]) -> int:
    """Tabs may be doubled to align the columns, unless each line has as many, in varying places."""
    tabbed = [
        (row.line.text + row.line.blanks).split("\t") for row in rows if is_tabbed(row.line.text)
    ]
    patterns = {tuple(not cell.strip(" ") for cell in cells) for cells in tabbed}
    if len(patterns) > 1 and len(set(map(len, patterns))) == 1:
        used = [at for at, blanks in enumerate(zip(*patterns)) if not all(blanks)]
        return used[-1] + 1
    return usual_width(rows)


def _are_quoted(rows: Sequence[Row]) -> bool:
    """Whether some column has quotes around nearly every cell."""
    width = usual_width(rows)
    columns = zip(*(row.cells for row in rows if len(row.cells) == width))
    return any(sum(map(bool, map(_QUOTED.fullmatch, own))) > 0.8 * len(own) for own in columns)


def _cells(line: Line, layout: Layout) -> list[str]:
    cells = split_fields(line.text)
    if len(cells) < layout.width and is_tabbed(line.text):
        spaced = [cell.strip(" ") for cell in (line.text + line.blanks).split("\t")]
        if len(spaced) >= layout.width and not any(spaced[layout.width :]):
            cells = spaced[: layout.width]
    if '"' in line.text:
        return [_unquoted(cell, layout.quoted) for cell in cells]
    return cells


def _unquoted(cell: str, always: bool) -> str:
    """A spreadsheet quotes only the cells that hold a quote, and doubles that."""
    found = _QUOTED.fullmatch(cell)
    return found[1].replace('""', '"') if found and (always or '""' in found[1]) else cell


def _preamble(rows: Sequence[Row], width: int, request: Request) -> tuple[int, int | None]:
    """How many titles there are above the data, and which row is the header."""
    header = None if request.header is False else named_header(rows, request, least=2)
    if header is not None and (len(rows[header].cells) > 1 or request.chosen()):
        return header, header
    titles = 0
    while titles < min(LEADING_ROWS, len(rows) // 2) and _is_title(rows[titles:], width):
        titles += 1
    if request.header is False:
        return titles * all(len(row.cells) != width for row in rows[:titles]), None
    last = rows[titles - 1] if titles else None
    if last and len(last.cells) == width and is_tabbed(last.line.text):
        return titles - 1, titles - 1  # a header with names of its own
    return titles, titles if request.header else None


def _is_title(rows: Sequence[Row], width: int) -> bool:
    """Whether the first row is unlike the rest, and is not merely a broken line of the data."""
    (line, cells), *rest = rows
    labels = [row.cells[-1] for row in rest if len(row.cells) == width]
    last = cells[-1]
    if last in labels or last.upper() == "O" or (len(last) > 1 and is_tag(last.upper())):
        return False
    if len(cells) == 1:
        return width > 1 and rest[0].line.number > line.number + 1
    if len(cells) != width or (not is_tabbed(line.text) and is_tabbed(rest[-1].line.text)):
        return True
    capitals = len(labels) >= 5 and not any(map(str.islower, "".join(labels)))
    return len(last) > 1 and last != last.upper() and (capitals or are_tags(labels[-20:]))


def _is_comment(line: Line, cells: Sequence[str], layout: Layout) -> bool:
    if KEYED_COMMENT.match(line.text):
        return True
    if not line.text.startswith(("# ", "#\t")):
        return False
    spaced = layout.delimiter == "\t" and not is_tabbed(line.text)
    return len(cells) != layout.width or (spaced and cells[-1] != "O" and not is_tag(cells[-1]))


def read(lines: Iterable[Line], layout: Layout) -> Iterator[Block]:
    rows: list[Row] = []
    names = list(layout.names)
    for line in lines:
        cells = _cells(line, layout)
        aside = None
        if not line.text or line.number in layout.titles:
            aside = between(line.text)
        elif is_separator(line):
            aside = _document_start(Row(line, cells), layout)
        elif cells == names:  # again, where files were joined
            aside = between(_extended(Row(line, cells), new_name(layout), layout))
        elif line.text[0] == "#" and not rows and _is_comment(line, cells, layout):
            aside = between(line.text)
        else:
            _check(line, cells, layout)
        if rows and (aside or starts_sentence(rows, Row(line, cells), layout)):
            yield _block(rows, layout)
            rows = []
        if aside:
            yield aside
        else:
            rows.append(Row(line, cells))
            check_length(line, len(rows))
    if rows:
        yield _block(rows, layout)


def _document_start(row: Row, layout: Layout) -> Block:
    """It gets the new column too, since conlleval wants as many fields on every line."""
    return Block(
        None, lambda outside: [_extended(row, outside, layout) if outside else row.line.text]
    )


def _check(line: Line, cells: Sequence[str], layout: Layout) -> None:
    if len(cells) != layout.width:
        raise line.error(
            f"expected {layout.width} column(s), as on most lines, got {len(cells)}: "
            f"{line.text[:40]!r}"
        )
    for column in (layout.words, layout.labels):
        if column is not None and not cells[column]:
            raise line.error(f"the cell in {layout.title(column)} is empty")


def _extended(row: Row, cell: str, layout: Layout) -> str:
    """The line with one more column."""
    text = row.line.text
    if layout.width == 1 or is_tabbed(text):
        padding = sum(1 for _ in itertools.takewhile(lambda own: not own, reversed(row.cells)))
        return text + "\t" * (1 + padding) + cell
    fields = [*split_fields(text), cell]
    return "\t".join(fields) if any(" " in field for field in fields) else f"{text} {cell}"


def _block(rows: Sequence[Row], layout: Layout) -> Block:
    def write(answer: Any) -> list[str]:
        labels = map(as_cell, for_each_word(answer, len(rows)))
        return [_extended(row, label, layout) for row, label in zip(rows, labels)]

    assert layout.words is not None
    words = (row.cells[layout.words] for row in rows)
    labels = None if layout.labels is None else (row.cells[layout.labels] for row in rows)
    numbers = [row.line.number for row in rows]
    return Block(make_sentence(rows[0].line, words, labels), write, lines=numbers)
