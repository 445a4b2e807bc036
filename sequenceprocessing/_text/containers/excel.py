"""A sheet of a workbook, as the lines of a table with commas."""

from __future__ import annotations

import datetime
import itertools
import warnings
import zipfile
from collections.abc import Iterator
from typing import Any, NoReturn

from ..._extras import require
from ..._feedback import warn
from ..formats.records import quoted
from ..layout import WORKBOOK, Request
from ..lines import Line
from ..roles import LEADING_ROWS, Row, named_header
from ..sentences import CorpusError
from .contents import Contents, Limit, decoding, seekable


def refuse_older(stream: Any, limit: Limit) -> NoReturn:
    raise CorpusError(f"{limit.source}: an .xls file, or one with a password; save it as .xlsx")


def contents(stream: Any, limit: Limit) -> Contents:
    source = limit.source
    stream, size = seekable(stream, source)
    with decoding(source, WORKBOOK), zipfile.ZipFile(stream) as archive:
        if "xl/workbook.xml" not in archive.namelist():
            raise CorpusError(f"{source}: a zip archive, but no .xlsx; unpack or export it")
        limit.check(size, sum(member.file_size for member in archive.infolist()))
    library = require("openpyxl", "tables")
    with decoding(source, WORKBOOK), warnings.catch_warnings():
        warnings.simplefilter("ignore")  # of styles and the like, which it cannot keep
        book = library.load_workbook(stream, read_only=True)
        sheets = [own for own in book.worksheets if own.sheet_state == "visible"]
        sheets = [own for own in sheets if any(map(any, _rows(own)))]
        sheets.sort(key=_has_header, reverse=True)  # a sheet of notes often comes first
        rows = _table(_values(library, stream, sheets[0]), size, limit) if sheets else []
    if len(sheets) > 1:
        warn(f"{source}: only the sheet {sheets[0].title!r} is read, not {sheets[1].title!r}")
    lines = (Line(source, number, text, unit="row") for number, text in enumerate(rows, 1))
    return Contents(lines, "csv", WORKBOOK, delimiter=",")


def _rows(sheet: Any, values_only: bool = True) -> Any:
    sheet.reset_dimensions()  # some writers state them wrongly
    return sheet.iter_rows(values_only=values_only)


def _has_header(sheet: Any) -> bool:
    leading = itertools.islice(_rows(sheet), LEADING_ROWS)
    rows = [Row(Line("", 0, ""), list(map(_as_text, values))) for values in leading]
    return named_header(rows, Request(), least=1) is not None


def _values(library: Any, stream: Any, sheet: Any) -> Iterator[list[str]]:
    """A formula gives its result. pandas saves a text that starts with = as one with none."""

    def results() -> Iterator[tuple[int, Any]]:
        book = library.load_workbook(stream, read_only=True, data_only=True)
        yield from enumerate(_rows(book[sheet.title]))

    computed = results()  # read only as far as there are formulas
    for number, row in enumerate(_rows(sheet, values_only=False)):
        values = [cell.value for cell in row]
        if any(cell.data_type == "f" for cell in row):
            saved = next(own for at, own in computed if at == number)
            values = [a if b is None else b for a, b in itertools.zip_longest(values, saved)]
        yield [library.utils.escape.unescape(_as_text(value)) for value in values]


def _as_text(value: Any) -> str:
    """As the sheet would be saved as CSV."""
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, float):
        return f"{value:.15g}"
    if isinstance(value, datetime.datetime):
        return str(value).removesuffix(" 00:00:00")
    return "" if value is None else str(value)


def _table(values: Iterator[list[str]], size: int, limit: Limit) -> list[str]:
    """Rows of one width, up to the last row and column that hold anything."""
    rows = []
    unpacked = width = height = 0
    for cells in values:
        unpacked += len(cells) + sum(map(len, cells)) + 1
        while cells and not cells[-1]:
            cells.pop()
        rows.append(cells)
        width = max(width, len(cells))
        height = len(rows) if cells else height
        limit.check(size, max(unpacked, width * height))
    padded = (cells + [""] * (width - len(cells)) for cells in rows[:height])
    return [",".join(cell and quoted(cell, ",") for cell in cells) for cells in padded]
