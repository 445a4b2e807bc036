"""From bytes to numbered lines, whatever the encoding and the line ends."""

from __future__ import annotations

import codecs
import io
import re
from collections.abc import Iterable, Iterator
from typing import Any, Callable, NamedTuple

from .layout import option
from .sentences import MAX_LINE, CorpusError

# Only these separate fields: a no-break space may be part of a word.
BLANKS = " \t"
_NOT_TEXT = re.compile("[\0\ud800-\udfff]")
_WORD = re.compile(f"[^{BLANKS}]+")
_QUOTED = re.compile(r'"[^"]*"?')
# Label Studio's line of CoNLL, with a label that holds spaces and no further tag after it.
_SPACED_LABEL = re.compile(r"(\S+) (-X-) (_) ([BI]-\S+(?: (?!O$|[BI]-)\S+)+)")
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
    broken: bool = False  # whether a lone CR ends it, in a file whose lines end otherwise
    unit: str = "line"  # what the number counts

    def error(self, cause: str) -> CorpusError:
        return CorpusError(f"{self.source}: {self.unit} {self.number}: {cause}")


def encoding_of(start: bytes) -> str:
    """By the byte-order mark; without one, UTF-16 shows in the zero bytes of its ASCII."""
    start = start[:512]
    for mark, encoding in _MARKS.items():
        if start.startswith(mark):
            return encoding
    even = start[0::2].count(0)
    odd = start[1::2].count(0)
    if max(even, odd) > max(len(start) // 20, 4 * min(even, odd)):
        return "utf-16-be" if even > odd else "utf-16-le"
    return "utf-8"


def suffix(source: str) -> str:
    """Of a file's name, with no dot, and under any `.gz`."""
    return source.lower().removesuffix(".gz").rpartition(".")[2]


def first_characters(stream: Any, encoding: str | None) -> str:
    """As many as a buffered binary stream has at hand. They stay in it."""
    start: bytes = stream.peek(512)
    try:
        return start.decode(encoding or encoding_of(start), "ignore").lstrip("\ufeff")
    except LookupError:
        raise ValueError(f"encoding: expected one such as 'cp1252', got {encoding!r}") from None


def read_lines(
    stream: Any, source: str, encoding: str | None = None, longest: int = MAX_LINE
) -> Iterator[Line]:
    """The lines of a buffered binary stream, which is left open."""
    start = first_characters(stream, encoding)
    has_feeds = "\r" not in start or "\n" in _QUOTED.sub("", start)
    encoding = encoding or encoding_of(stream.peek(512))
    errors = "surrogatepass" if encoding.startswith(("utf-16", "utf-32")) else "surrogateescape"
    text = io.TextIOWrapper(stream, encoding, errors, newline="")
    number = 0
    raw = ""
    ahead = ""
    try:
        while following := ahead or text.readline(longest + 3):
            doubled = raw.endswith("\r") and following == "\r\n"  # CR CR LF is one line end
            raw = following
            ahead = text.readline(longest + 3) if has_feeds and raw.endswith("\r") else ""
            if doubled:
                continue
            number += 1
            content = raw.rstrip("\r\n").lstrip("\ufeff")
            stripped = content.rstrip(BLANKS)
            broken = ahead not in ("", "\r\n")
            line = Line(source, number, stripped, content[len(stripped) :], broken)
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


def rejoined(
    lines: Iterable[Line], is_whole: Callable[[Line], bool] = lambda line: False
) -> Iterator[Line]:
    """Where a line is a text, a lone CR among other line ends is part of that text."""
    pieces: list[Line] = []
    for line in lines:
        if pieces and is_whole(pieces[-1]) and is_whole(line):
            yield _joined(pieces)
            pieces = []
        pieces.append(line)
        if not line.broken:
            yield _joined(pieces)
            pieces = []
    if pieces:
        yield _joined(pieces)


def _joined(pieces: list[Line]) -> Line:
    if len(pieces) == 1:
        return pieces[0]
    text = "".join(line.text + line.blanks + "\r" for line in pieces[:-1]) + pieces[-1].text
    return pieces[0]._replace(text=text, blanks=pieces[-1].blanks, broken=False)


def split_words(text: str) -> list[str]:
    return _WORD.findall(text)


def is_tabbed(text: str) -> bool:
    return "\t" in text.lstrip(BLANKS)


def split_fields(text: str) -> list[str]:
    """By tabs if the line has one between fields, so that a word may hold a space."""
    if not is_tabbed(text):
        spaced = " -X- _ " in text and _SPACED_LABEL.fullmatch(text)
        return list(spaced.groups()) if spaced else split_words(text)
    return [field.strip(" ") for field in text.split("\t") if field.strip(" ")]
