"""One JSON array, as a line for each of its items."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Iterator

from ..lines import Line
from ..sentences import MAX_FILE, CorpusError
from .contents import Contents

_STRING = r'"([^"\\]|\\.)*"'
# An array of objects, of spaCy's pairs or of texts. One such pair starts a file of JSON Lines.
START = re.compile(rf'\s*\[\s*(\{{\s*{_STRING}\s*:|\[\s*"\S|{_STRING}\s*(,\s*"|\]\s*$)|\]\s*$)')
_OPENING = re.compile(r"\s*\[\s*")
_COMMA = re.compile(r"\s*(,?)\s*")
_DECODER = json.JSONDecoder()


def contents(lines: Iterable[Line], source: str) -> Contents:
    texts = []
    size = 0
    for line in lines:
        texts.append(line.text)
        size += len(line.text) + 1
        if size > MAX_FILE:
            raise CorpusError(f"{source}: an array is past the limit of {MAX_FILE:,} characters")
    return Contents(_items("\n".join(texts), source), "jsonl", "a JSON array")


def _items(text: str, source: str) -> Iterator[Line]:
    """Each as it was written. Where all are on one line, they go by their own numbers."""
    has_lines = "\n" in text.strip()
    place = Line(source, 1, "", unit="line" if has_lines else "record")
    opening = _OPENING.match(text)
    assert opening is not None
    start = opening.end()
    counted = 0
    while not text.startswith("]", start):
        place = place._replace(number=place.number + text.count("\n", counted, start))
        counted = start
        try:
            item, end = _DECODER.raw_decode(text, start)
        except (ValueError, RecursionError) as error:
            raise place.error(f"not valid JSON: {error}") from None
        written = text[start:end].replace("\n", " ")
        yield place._replace(text=f'{{"text": {written}}}' if isinstance(item, str) else written)
        comma = _COMMA.match(text, end)
        assert comma is not None
        start = comma.end()
        if not comma[1] and not text.startswith("]", start):
            raise place.error("expected a comma or ] after this record; is the file cut short?")
        place = place._replace(number=place.number + (not has_lines))
    if rest := text[start + 1 :].lstrip():
        after = Line(source, text.count("\n", 0, len(text) - len(rest)) + 1, "")
        raise after.error(f"expected one JSON array, or an object on each line, got {rest[:40]!r}")
