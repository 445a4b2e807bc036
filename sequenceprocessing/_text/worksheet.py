"""A CSV file that its owner labels in a spreadsheet, and in which we mark the rows to do next.

Characters are only added, so the encoding, the line ends and the quotes stay as they were.
"""

from __future__ import annotations

import io
import re
from collections.abc import Container
from pathlib import Path

from .._files.replacing import replacing
from .containers import is_gzip
from .formats.records import quoted, read_rows
from .formats.table import is_blank
from .layout import Layout
from .lines import encoding_of, read_lines
from .roles import SUGGESTED, Row

_LINE = re.compile(r"([^\r\n]*)(\r{0,2}\n|\r|\Z)")  # as `read_lines` counts them


class Worksheet:
    def __init__(self, path: str, content: bytes, layout: Layout, encoding: str | None) -> None:
        if layout.format != "csv" or layout.text is None or layout.container or is_gzip(content):
            raise ValueError(f"{path}: only a plain CSV file of texts can be marked; save it so")
        if not layout.header:
            raise ValueError(f"{path}: to be marked it needs a header, such as text,label")
        self.path = path
        self.content = content
        self.layout = layout
        self.encoding = encoding or encoding_of(content)
        self.delimiter = layout.delimiter if layout.width > 1 else ","
        self.rows = self._rows(content, layout.delimiter)
        self.names = [*layout.names, *["label"] * (layout.labels is None)]
        known = [name.lower() for name in self.names]
        self.column = known.index(SUGGESTED) if SUGGESTED in known else len(known)
        self.names += [SUGGESTED] * (SUGGESTED not in known)

    def _rows(self, content: bytes, delimiter: str) -> list[Row]:
        """The header, and the rows of the data."""
        lines = read_lines(io.BufferedReader(io.BytesIO(content)), self.path, self.encoding)
        rows = read_rows(lines, delimiter)
        return [
            own for own in rows if own.line.number not in self.layout.titles and not is_blank(own)
        ]

    def suggested(self) -> dict[int, str]:
        """The marks of earlier rounds, by line. A row that was passed over is not offered again."""
        cells = {row.line.number: "".join(row.cells[self.column :][:1]) for row in self.rows[1:]}
        return {number: cell.strip() for number, cell in cells.items() if cell.strip()}

    def mark(self, lines: Container[int | None]) -> int:
        """Writes the number of a new round in the rows that start on those lines, and gives it."""
        earlier = [int(own) for own in self.suggested().values() if own.isdecimal()]
        number = max(earlier, default=0) + 1
        physical = _LINE.findall(self.content.decode(self.encoding))
        expected = []
        for row in self.rows:
            new = {self.column: str(number)} if row.line.number in lines else {}
            if self._is_header(row):
                new = dict(list(enumerate(self.names))[self.layout.width :])
            cells = row.cells + [""] * (len(self.names) - len(row.cells))
            expected.append([new.get(at, cell).strip() for at, cell in enumerate(cells)])
            first = row.line.number - 1
            last = first + row.line.text.count("\n")
            record = "".join(map("".join, physical[first:last])) + physical[last][0]
            physical[first:last] = [("", "")] * (last - first)
            physical[last] = (self._filled(record, row, new), physical[last][1])

        content = "".join(map("".join, physical)).encode(self.encoding)
        found = [list(map(str.strip, row.cells)) for row in self._rows(content, self.delimiter)]
        if found != expected:
            raise ValueError(f"{self.path}: a mark would change a cell; save it from a spreadsheet")
        if Path(self.path).read_bytes() != self.content:
            raise ValueError(f"{self.path}: it was changed meanwhile, and is left so; try again")
        with replacing(self.path) as file:
            file.write(content)
        return number

    def _is_header(self, row: Row) -> bool:
        """It comes again where files were joined."""
        return tuple(map(str.strip, row.cells[: self.layout.width])) == self.layout.names

    def _filled(self, record: str, row: Row, new: dict[int, str]) -> str:
        """With a cell for every column, and the `new` values in those that were empty."""
        if self.layout.width == 1 and record == row.cells[0]:  # whose commas were text
            record = quoted(record, self.delimiter)
        width = max(len(self.names), len(row.cells))
        record += self.delimiter * (width - len(row.cells))
        gap = re.escape(self.delimiter)
        cell = rf'{gap}(?: *"(?:[^"]|"")*"|[^{gap}]*)'
        for at, value in new.items():
            empty = rf'(?<={gap})( *"?)(?= *"?(?:{cell}){{{width - 1 - at}}}\Z)'
            record = re.sub(empty, rf"\g<1>{value}", record, count=1)
        return record
