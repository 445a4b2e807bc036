"""From bytes to numbered lines, whatever the encoding and the line ends."""

from __future__ import annotations

import codecs
import io
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from .sentences import MAX_LINE, CorpusError

# Only these separate fields: a no-break space may be part of a word.
BLANKS = " \t"
_NOT_TEXT = re.compile("[\0\ud800-\udfff]")
_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32-le",
    codecs.BOM_UTF32_BE: "utf-32-be",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
}


class Line(NamedTuple):
    source: str
    number: int
    text: str  # with no line end and no trailing blanks

    def error(self, cause: str) -> CorpusError:
        return CorpusError(f"{self.source}: line {self.number}: {cause}")


def _encoding(start: bytes) -> str:
    """By the byte-order mark; without one, UTF-16 shows in the zero bytes of its ASCII."""
    for mark, encoding in _MARKS.items():
        if start.startswith(mark):
            return encoding
    even, odd = start[0::2].count(0), start[1::2].count(0)
    if max(even, odd) > max(len(start) // 20, 4 * min(even, odd)):
        return "utf-16-be" if even > odd else "utf-16-le"
    return "utf-8"


def read_lines(stream: Any, source: str) -> Iterator[Line]:
    """The lines of a buffered binary stream, which is left open."""
    encoding = _encoding(stream.peek(512)[:512])
    errors = "surrogateescape" if encoding == "utf-8" else "surrogatepass"
    text, number = io.TextIOWrapper(stream, encoding, errors), 0
    try:
        while raw := text.readline(MAX_LINE + 2):
            number += 1
            line = Line(source, number, raw.rstrip(BLANKS + "\n").lstrip("\ufeff"))
            if found := _NOT_TEXT.search(raw):
                what = (
                    "a zero byte, so this is not text"
                    if found[0] == "\0"
                    else f"not valid {encoding}; convert the file to UTF-8"
                )
                raise line.error(what)
            if len(raw.rstrip("\n")) > MAX_LINE:
                raise line.error(f"longer than the limit of {MAX_LINE:,} characters")
            yield line
    except UnicodeDecodeError:
        raise Line(source, number + 1, "").error(
            f"not valid {encoding} here or soon after; is the file cut short?"
        ) from None
    finally:
        if not stream.closed:
            text.detach()
