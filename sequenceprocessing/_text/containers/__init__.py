"""What a file may come in. Each container is turned into the lines of a format that we read."""

from __future__ import annotations

import re
from typing import Any

from ..layout import Request
from ..lines import first_characters, read_lines
from ..sentences import MAX_FILE, CorpusError
from . import arrays, excel, parquet
from .compressed import decompressed
from .contents import Contents, Limit

__all__ = ["Contents", "holds_rows", "is_gzip", "unpacked", "unzipped"]

_TABLES = {
    re.compile(rb"PAR1[\0-\x08\x0e-\x1f]"): parquet.contents,  # PAR1 is also a gene
    re.compile(rb"PK\x03\x04"): excel.contents,
    re.compile(rb"\xd0\xcf\x11\xe0"): excel.refuse_older,
}


def is_gzip(start: bytes) -> bool:
    return start.startswith(b"\x1f\x8b")


def holds_rows(stream: Any) -> bool:
    """Whether a buffered binary stream is Parquet or a workbook."""
    return any(magic.match(stream.peek(8)) for magic in _TABLES)


def unzipped(stream: Any, source: str, whole: bool = False) -> Any:
    """The stream itself, or what it holds if it is gzip. `whole` is whether all will be kept."""
    if is_gzip(stream.peek(2)):
        return decompressed(stream, Limit(source, whole))
    return stream


def unpacked(stream: Any, source: str, request: Request) -> Contents:
    whole = not request.tagging
    for magic, contents in _TABLES.items():
        if magic.match(stream.peek(8)):
            found = contents(stream, Limit(source, whole))
            if request.format not in (None, found.format):
                raise CorpusError(f"{source}: this is {found.name}, so it takes no format")
            return found
    stream = unzipped(stream, source, whole)
    start = first_characters(stream, request.encoding)
    if request.format in (None, "jsonl") and arrays.START.match(start):
        return arrays.contents(read_lines(stream, source, request.encoding, MAX_FILE), source)
    return Contents(read_lines(stream, source, request.encoding), request.format)
