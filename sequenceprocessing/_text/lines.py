"""From bytes to numbered lines, whatever the encoding and the line ends."""

from __future__ import annotations

import codecs
import io
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from .layout import option
from .sentences import MAX_LINE, CorpusError

# Only these separate fields: a no-break space may be part of a word.
BLANKS = " \t"
_NOT_TEXT = re.compile("[\0\ud800-\udfff]")
_WORD = re.compile(f"[^{BLANKS}]+")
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
    blanks: str = ""  # those trailing blanks

    def error(self, cause: str) -> CorpusError:
        return CorpusError(f"{self.source}: line {self.number}: {cause}")


def _encoding(start: bytes) -> str:
    """By the byte-order mark; without one, UTF-16 shows in the zero bytes of its ASCII."""
    for mark, encoding in _MARKS.items():
        if start.startswith(mark):
            return encoding
    even = start[0::2].count(0)
    odd = start[1::2].count(0)
    if max(even, odd) > max(len(start) // 20, 4 * min(even, odd)):
        return "utf-16-be" if even > odd else "utf-16-le"
    return "utf-8"


def read_lines(
    stream: Any, source: str, encoding: str | None = None, longest: int = MAX_LINE
) -> Iterator[Line]:
    """The lines of a buffered binary stream, which is left open."""
    encoding = encoding or _encoding(stream.peek(512)[:512])
    errors = "surrogatepass" if encoding.startswith(("utf-16", "utf-32")) else "surrogateescape"
    try:
        text = io.TextIOWrapper(stream, encoding, errors, newline="")
    except LookupError:
        raise ValueError(f"encoding: expected one such as 'cp1252', got {encoding!r}") from None
    number = 0
    raw = ""
    try:
        while following := text.readline(longest + 3):
            doubled = raw.endswith("\r") and following == "\r\n"  # CR CR LF is one line end
            raw = following
            if doubled:
                continue
            number += 1
            content = raw.rstrip("\r\n").lstrip("\ufeff")
            stripped = content.rstrip(BLANKS)
            line = Line(source, number, stripped, content[len(stripped) :])
            if _NOT_TEXT.search(raw):
                if "\0" in raw:
                    raise line.error("a zero byte, so this is not text")
                raise line.error(f"not valid {encoding}; give {option('encoding')}, such as cp1252")
            if len(content) > longest:
                raise line.error(f"longer than the limit of {longest:,} characters")
            yield line
    except UnicodeError:
        raise Line(source, number + 1, "").error(
            f"not valid {encoding} here or soon after; is the file cut short?"
        ) from None
    finally:
        if not stream.closed:
            text.detach()


def split_words(text: str) -> list[str]:
    return _WORD.findall(text)


def is_tabbed(text: str) -> bool:
    return "\t" in text.lstrip(BLANKS)


def split_fields(text: str) -> list[str]:
    """By tabs if the line has one between fields, so that a word may hold a space."""
    if not is_tabbed(text):
        return split_words(text)
    return [field.strip(" ") for field in text.split("\t") if field.strip(" ")]
