"""From lines to the rows of a table, whose cells may be quoted and hold line ends."""

from __future__ import annotations

import csv
import io
import re
from collections import deque
from collections.abc import Iterable, Iterator

from ..lines import Line
from ..roles import Row
from ..sentences import MAX_LINE

# What a spreadsheet would compute. A number is none, and nor is a sign alone.
_FORMULA = re.compile(r"'*\s*(?![-+][0-9]+([.,][0-9]+)?\Z)[=+@-].", re.DOTALL)


def read_rows(lines: Iterable[Line], delimiter: str) -> Iterator[Row]:
    """A quote that opens no well-formed cell is text, so it cannot swallow the rows after it."""
    csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE))
    source = iter(lines)
    returned: deque[Line] = deque()

    def following() -> Line | None:
        return returned.popleft() if returned else next(source, None)

    def feed(taken: list[Line]) -> Iterator[str]:
        line: Line | None = taken[0]
        while line is not None:
            is_closed = line.text.endswith('"')  # so that a space after it is of no cell
            ending = delimiter * line.blanks.count(delimiter) if is_closed else line.blanks
            yield line.text + ending + "\n"
            if (line := following()) is not None:
                taken.append(line)

    while (first := following()) is not None:
        if '"' not in first.text:
            yield _literal(first, delimiter)
            continue
        taken = [first]
        padded = delimiter + ' "' in first.text
        try:
            reader = csv.reader(
                feed(taken), delimiter=delimiter, strict=True, skipinitialspace=padded
            )
            cells = next(reader)
        except csv.Error:
            cells = []
        if not cells or _are_rows_already(taken, delimiter, len(cells)):
            returned.extendleft(reversed(taken[1:]))
            yield _literal(first, delimiter)
        else:
            last = taken[-1]
            text = "".join(line.text + line.blanks + "\n" for line in taken[:-1]) + last.text
            if not last.text.endswith('"'):
                cells[-1] = cells[-1].rstrip(" ")
            yield Row(first._replace(text=text, blanks=last.blanks), cells)


def _literal(line: Line, delimiter: str) -> Row:
    trailing = line.blanks.count(delimiter)
    return Row(line, line.text.split(delimiter) + [""] * trailing)


def _are_rows_already(lines: list[Line], delimiter: str, width: int) -> bool:
    """Whether lines that quotes would join are each a whole row, from a writer that quotes none."""
    if len(lines) == 1 or width == 1:
        return False
    cells = lines[0].text.split(delimiter)
    quotes = any(len(cell) > 2 and cell[0] == cell[-1] == '"' for cell in cells)
    whole = all(line.text.count(delimiter) == width - 1 for line in lines if line.text)
    return whole and not quotes and (delimiter == "\t" or '"' in cells)


def guarded(cell: str) -> str:
    """With the apostrophe that makes a spreadsheet keep it as text, if it needs one."""
    return "'" + cell if _FORMULA.match(cell) else cell


def unguarded(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell


def quoted(cell: str, delimiter: str) -> str:
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter).writerow([cell])
    return cell and text.getvalue()[:-2]
