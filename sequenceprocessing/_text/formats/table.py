"""Tables: a row is a text and its label, or a word of a numbered sentence."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from ..contents import are_tags, are_texts, have_decimal_commas, is_number
from ..layout import WORKBOOK, Layout, Request, option
from ..lines import Line, rejoined, suffix
from ..roles import LEADING_ROWS, Columns, Row, named_header, names_labels
from . import exports
from .blocks import (
    Block,
    as_cell,
    as_json,
    at_line,
    between,
    check_length,
    entity_records,
    for_each_word,
    left_out,
    make_sentence,
    new_name,
    pair_block,
    starts_sentence,
    text_block,
)
from .records import guarded, quoted, read_rows, unguarded

DELIMITERS = "\t,;|"
_RULE = re.compile(r"\|?( *:?---+:? *\|)+( *:?---+:?)?")  # under a header in Markdown
_LONGEST_UNBROKEN = 200  # rows of a sample that may be one sentence


class Grid(NamedTuple):
    """A sample, cut at one delimiter."""

    delimiter: str
    titles: list[Row]
    header: Row | None
    is_named: bool  # whether the header is known by its names, and not by how it differs
    width: int
    rows: list[list[str]]  # those of the data that have that width
    regular: float  # their share
    paragraphs: int  # that blank rows cut the data into; double spacing makes none

    def columns(self, place: Line, request: Request) -> Columns:
        names = self.header.cells[: self.width] if self.header else []
        place = self.header.line if self.header else place
        return Columns(place, names, self.rows, request, self.paragraphs)

    def merit(self) -> tuple[bool, bool, bool, float, bool]:
        """By which the likeliest delimiter is chosen. The commas of 2,5 cut evenly too."""
        wide = self.width > 1
        has_commas = any(map(have_decimal_commas, zip(*self.rows)))
        return wide and self.is_named, self.is_named, wide, round(self.regular, 1), has_commas


def is_blank(row: Row) -> bool:
    return not any(map(str.strip, row.cells)) or _RULE.fullmatch(row.line.text) is not None


def _filled_width(row: Row) -> int:
    return max((at + 1 for at, cell in enumerate(row.cells) if cell.strip()), default=0)


def cut(sample: Sequence[Line], delimiter: str, request: Request) -> Grid:
    every = list(read_rows(sample, delimiter))
    rows = [row for row in every if not is_blank(row)]
    trimmed = [Row(row.line, [c.strip() for c in row.cells[: _filled_width(row)]]) for row in rows]
    width = Counter(len(row.cells) for row in trimmed).most_common(1)[0][0] if rows else 1
    if is_sparse := width == 1 and request.header is not False and _heads_empty_cells(rows):
        width = len(trimmed[0].cells)
    # A title has fewer cells than the table, but for a comma or so in its own text.
    start = 0
    while start < min(LEADING_ROWS, len(rows) - 1) and _is_title(trimmed[start], width):
        start += 1
    if request.header is not False and _stands_over_header(trimmed[start:], width):
        start += 1
    named = None if request.header is False else named_header(trimmed[start:], request, least=1)
    if named is not None:
        start += named
        width = max(width, len(trimmed[start].cells)) if len(trimmed[start].cells) > 1 else 1
    has_header = named is not None or is_sparse or request.header
    if has_header is None:
        has_header = _differs([row.cells for row in trimmed[start:] if len(row.cells) == width])
    data = rows[start + bool(has_header) :]
    fitting = [row.cells[:width] for row in data if _filled_width(row) <= width <= len(row.cells)]
    numbers = [row.line.number for row in data]
    gaps = [
        b - a > 1 and "\n" not in row.line.text for row, a, b in zip(data, numbers, numbers[1:])
    ]
    header = rows[start] if has_header and rows else None
    if header:
        header = Row(header.line, header.cells + [""] * (width - len(header.cells)))
    return Grid(
        delimiter=delimiter,
        titles=rows[:start],
        header=header,
        is_named=named is not None,
        width=width,
        rows=fitting,
        regular=len(fitting) / len(data) if data else 1.0,
        paragraphs=1 if all(gaps) else 1 + sum(gaps),
    )


def _heads_empty_cells(rows: Sequence[Row]) -> bool:
    """Whether the first row names columns that all rows have, though most fill only one."""
    if len(rows) < 2 or (width := _filled_width(rows[0])) < 2:
        return False
    names = rows[0].cells[:width]
    return all(name and name.count(" ") < 2 for name in names) and all(
        len(row.cells) >= width and row.cells[width - 1] != names[-1] for row in rows[1:-1]
    )


def _is_title(row: Row, width: int) -> bool:
    lone = sum(map(bool, row.cells)) == 1
    return width > 1 and (lone or re.fullmatch("sep=.", row.line.text) is not None)


def _stands_over_header(rows: Sequence[Row], width: int) -> bool:
    """Whether the first row is a title, though its commas make it as wide as the table."""
    gaps = [below.line.number - row.line.number > 1 for row, below in zip(rows, rows[1:3])]
    return gaps == [True, False] and _differs([r.cells for r in rows[1:] if len(r.cells) == width])


def _differs(rows: Sequence[Sequence[str]]) -> bool:
    """Whether the first row is a header by its contents: brief, and unlike what is below it."""
    if len(rows) > 1 and _are_positions(rows[0]):
        return any(map(are_texts, zip(*rows[1:])))
    if len(rows) < 4 or any(cell.count(" ") > 2 or is_number(cell) for cell in rows[0]):
        return False
    signs = set()
    for name, *values in zip(*rows):
        if name in values:
            return False
        if all(map(is_number, values)) or are_tags(values):
            signs.add("kind")
        elif are_texts(values) and (" " not in name or min(map(len, values)) > len(name)):
            signs.add("text")
        elif 2 * len(set(values)) <= len(values):
            signs.add("label")
    return ("kind" in signs and not are_tags(rows[0][-1:])) or {"label", "text"} <= signs


def _are_positions(cells: Sequence[str]) -> bool:
    """Whether these are what pandas calls columns that have no names."""
    names = list(filter(None, cells))
    return len(names) > 1 and names == list(map(str, range(len(names))))


def likeliest(sample: Sequence[Line], request: Request) -> Grid:
    if request.delimiter:
        return cut(sample, request.delimiter, request)
    present = [d for d in DELIMITERS if any(d in line.text for line in sample)] or [","]
    best = max((cut(sample, delimiter, request) for delimiter in present), key=Grid.merit)
    # One column is cut at nothing: its commas are text.
    return cut(sample, "\t", request) if best.width == 1 else best


def decide(sample: Sequence[Line], request: Request) -> Layout:
    grid = likeliest(sample, request)
    if request.tagging and any(line.broken for line in sample):
        sample = list(rejoined(sample))
        grid = max(grid, likeliest(sample, request), key=Grid.merit)
    layout = Layout(
        "csv",
        grid.width,
        delimiter=grid.delimiter,
        titles=tuple(row.line.number for row in grid.titles),
        header=grid.header.line.number if grid.header else None,
    )
    if not grid.rows and not grid.header:
        return layout._replace(text=0)
    columns = grid.columns(sample[0], request)
    if not holds_words(grid, columns):
        layout = columns.of_texts(_with_spans(layout, columns))
        return layout._replace(separator=exports.separator(layout.names))
    layout = columns.of_words(layout)
    divided = grid.paragraphs > 1 or layout.sentences is not None or layout.positions is not None
    if not divided and len(grid.rows) > _LONGEST_UNBROKEN:
        raise columns.place.error(
            f"a row is a word, but nothing shows where a sentence ends: the columns are "
            f"{columns.listing(range(grid.width))}; give {option('sentence_column')}, "
            f"or {option('text_column')} if each row stands alone"
        )
    return layout


def _with_spans(layout: Layout, columns: Columns) -> Layout:
    """With the labels' column, if its cells are spans in JSON."""
    cells = {at: map(exports.of_cell, columns.filled(at)) for at in columns.others()}
    found = [at for at, values in cells.items() if any(map(exports.are_spans, values))]
    if not found:
        return layout
    labels = columns.chosen("column")
    if labels is None:
        labels = columns.known_labels(columns.others())
    if labels is None:
        labels = columns.only("column", found)
    return layout._replace(labels=labels, spans=True) if labels in found else layout


def holds_words(grid: Grid, columns: Columns) -> bool:
    if grid.width == 1:
        is_named = grid.paragraphs > 1 and columns.are_named_for_words()
        return columns.request.word_column is not None or (is_named and not columns.holds_texts())
    if columns.holds_texts():
        return columns.request.word_column is not None
    return bool(
        columns.are_named_for_words()
        or (grid.paragraphs > 1 and not _are_short_texts(grid, columns))
        or (grid.delimiter == "\t" and not grid.is_named)
        or columns.request.word_column is not None
        or any(map(are_tags, columns.values))
        or columns.sentence_column() is not None
    )


def _are_short_texts(grid: Grid, columns: Columns) -> bool:
    """Whether blank rows, which look like the ends of sentences, are rather texts to answer."""
    if columns.request.of_texts:
        return columns.are_named_for_texts() or grid.delimiter != "\t"
    is_bare = columns.are_named_for_texts() and not any(map(names_labels, columns.names))
    return columns.request.tagging and is_bare


def read(lines: Iterable[Line], layout: Layout) -> Iterator[Block]:
    def is_whole(line: Line) -> bool:
        return 0 < layout.width - 1 <= (line.text + line.blanks).count(layout.delimiter)

    if layout.every_row and layout.words is None:
        lines = rejoined(lines, is_whole)
    rows = _checked(read_rows(lines, layout.delimiter), layout)
    if layout.words is not None:
        return _sentences(rows, layout)
    return (row if isinstance(row, Block) else _text_block(row, layout) for row in rows)


def _checked(rows: Iterable[Row], layout: Layout) -> Iterator[Row | Block]:
    """The rows of the data, and a block for each other row."""
    names = list(layout.names) if layout.width > 1 else None  # again, where files were joined
    for row in rows:
        line, cells = row
        is_empty_text = layout.width == 1 and line.text == '""'  # as pandas and csv write one
        if is_blank(row) and _needs_answer(row, layout):
            missing = layout.width - len(cells)
            padded = line._replace(text=line.text + layout.delimiter * missing)
            yield Row(padded, cells + [""] * missing)
        elif (is_blank(row) and not is_empty_text) or line.number in layout.titles:
            yield between(line.text + line.blanks)
        elif line.number == layout.header or [c.strip() for c in cells[: layout.width]] == names:
            yield between(extended(row, new_name(layout), layout))
        elif not _filled_width(row) <= layout.width <= len(cells):
            advice = (
                "; is a quote missing?" if len(cells) > layout.width or '"' in line.text else ""
            )
            raise line.error(
                f"expected {layout.width} cells, got {len(cells)}: {line.text[:60]!r}{advice}"
            )
        else:
            yield row


def _needs_answer(blank: Row, layout: Layout) -> bool:
    """Whether it is a row of empty cells among the data, and not a gap between rows."""
    if not layout.every_row or layout.words is not None or _RULE.fullmatch(blank.line.text):
        return False
    is_below = blank.line.number > max((layout.header or 0, *layout.titles))
    return is_below and (layout.width == 1 or len(blank.cells) > 1)


def as_written(row: Row, layout: Layout) -> str:
    if layout.container == WORKBOOK:  # whose cells were text by their type, which CSV has not
        return ",".join(quoted(own, ",") for own in map(guarded, row.cells))
    return row.line.text + row.line.blanks


def extended(row: Row, cell: str, layout: Layout) -> str:
    """The row as it was written, with one more cell."""
    delimiter = layout.delimiter
    cell = guarded(cell)
    if layout.container == WORKBOOK:
        return f"{as_written(row, layout)},{quoted(cell, ',')}"
    if layout.width == 1 and suffix(row.line.source) == "csv":
        return ",".join(quoted(own, ",") for own in (row.cells[0], cell))
    text = row.line.text
    written = len(row.cells) - row.line.blanks.count(delimiter)
    surplus = min(written - layout.width, len(text) - len(text.rstrip(delimiter)))
    text = text[:-surplus] if surplus > 0 else text + delimiter * (layout.width - written)
    return text + delimiter + quoted(cell, delimiter)


def _as_text(answer: Any) -> str:
    if answer is None:
        return ""
    return as_cell(answer) if isinstance(answer, tuple) else str(answer)


def _text_block(row: Row, layout: Layout) -> Block:
    def write(answer: Any) -> list[str]:
        if isinstance(answer, list):
            answer = as_json(entity_records(answer))
        return [extended(row, _as_text(answer), layout)]

    def fields() -> dict[str, str]:
        """A column goes by its number if it has no name of its own."""
        found: dict[str, str] = {}
        for at, cell in enumerate(row.cells[: layout.width]):
            name = layout.names[at] if layout.names else ""
            if name or (cell and at != layout.text):
                found[name if name and name not in found else f"{name}{at}"] = cell
        return found

    assert layout.text is not None
    given = None
    if layout.labels is not None:
        if "annotation_id" in layout.names and exports.is_unannotated(fields()):
            return left_out(row.line, exports.UNANNOTATED)
        cell = row.cells[layout.labels]
        given = [] if layout.spans and cell == "[]" else exports.of_cell(unguarded(cell))
    texts = [row.cells[at] for at in (layout.text, *layout.partners)]
    with at_line(row.line):
        if layout.partners:
            return pair_block(row.line, texts, given, write, layout)._replace(fields=fields)
        return text_block(row.line, texts[0], given, write)._replace(fields=fields)


def _sentences(rows: Iterable[Row | Block], layout: Layout) -> Iterator[Block]:
    """Where sentences are numbered, a blank number continues one, and a blank row ends none."""
    parts: list[Row | Block] = []
    words: list[Row] = []
    for row in rows:
        if isinstance(row, Row):
            ends = words and starts_sentence(words, row, layout)
        else:
            ends = words and layout.sentences is None
        if ends:
            yield _word_block(parts, layout)
            parts = []
            words = []
        if isinstance(row, Row):
            words.append(row)
        elif not words:
            yield row
            continue
        parts.append(row)
        check_length(words[-1].line, len(parts))
    if parts:
        yield _word_block(parts, layout)


def _word_block(parts: Sequence[Row | Block], layout: Layout) -> Block:
    rows = [part for part in parts if isinstance(part, Row)]

    def write(answer: Any) -> list[str]:
        labels = map(_as_text, for_each_word(answer, len(rows)))
        return [
            extended(part, next(labels), layout) if isinstance(part, Row) else part.write(None)[0]
            for part in parts
        ]

    def cells(column: int) -> list[str]:
        found = [row.cells[column].strip(" \t") for row in rows]
        if "" in found:
            raise rows[found.index("")].line.error(f"the cell in {layout.title(column)} is empty")
        return found

    assert layout.words is not None
    labels = None
    if layout.labels is not None and any(row.cells[layout.labels].strip() for row in rows):
        labels = map(unguarded, cells(layout.labels))
    sentence = make_sentence(rows[0].line, cells(layout.words), labels)
    return Block(sentence, write, lines=[row.line.number for row in rows])
