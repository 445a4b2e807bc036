"""Naming a file's format from a sample of its lines."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from .contents import are_tags, are_texts
from .formats import columns, conllu, fasttext, table
from .layout import Request
from .lines import Line, is_tabbed, split_fields, split_words, suffix
from .roles import Row, named_header
from .sentences import MAX_LINE

SAMPLE_LINES = 250
_MOST_BLANK_LINES = 10_000
_TAG = re.compile(r"O|[BIESMLU][-_].+")
_LABEL = re.compile(_TAG.pattern + r"|[A-Z][A-Z0-9_$+|-]*")
_STRING = r'"([^"\\]|\\.)*"'
_JSON = re.compile(rf"\s*(\[\s*)?\{{\s*{_STRING}\s*:|\[{_STRING},.*\]$")
_JSON_KEY = re.compile(rf"\s*(\{{$|{_STRING}\s*:)")
_LABEL_IN_CELL = re.compile(r"__label__[^\s,;]+[,;]")


def take_sample(lines: Iterator[Line], request: Request) -> list[Line]:
    """The first lines. In a dialogue, only as many as the first answer needs."""
    if request.format in ("starlang", "text", "fasttext"):
        return []
    sample: list[Line] = []
    counted = size = filled = 0
    for line in lines:
        if size or line.text or len(sample) < _MOST_BLANK_LINES:
            sample.append(line)
        size += len(line.text)
        counted += bool(size)
        filled += bool(line.text) and not line.text.startswith(("# ", "-DOCSTART-"))
        if counted >= SAMPLE_LINES or size > MAX_LINE:
            break
        if request.dialogue and request.format:
            needed = 2 if request.format == "csv" and request.header is not False else 1
            if filled >= needed and (request.format in ("csv", "jsonl") or not line.text):
                break
    return sample


def detect(sample: Sequence[Line], request: Request) -> str:
    texts = [line.text for line in sample if line.text]
    if not texts:
        return "text"
    if split_words(texts[0])[0] == "<S>" or {"<S>", "</S>"} & set(map(str.strip, texts)):
        return "starlang"
    if _is_json(texts):
        return "jsonl"
    if _is_fasttext(texts, sample, request):
        return "fasttext"
    titles = conllu.titles(sample)
    if _is_conllu([line.text for line in sample if line.text and line.number not in titles]):
        return "conllu"
    if _is_table(sample, request):
        return "csv"
    return "columns" if _are_columns(sample, request) else "text"


def _is_json(texts: Sequence[str]) -> bool:
    """Also JSON that is not a record a line, so that the error can say so."""
    if texts[0].strip() in ("[", "{") and len(texts) > 1 and _JSON_KEY.match(texts[1]):
        return True
    keys = sum(bool(_JSON_KEY.match(text)) for text in texts if text.startswith(" "))
    if keys > 1 and 2 * keys >= len(texts):  # indented, below a comment or the like
        return True
    return bool(_JSON.match(texts[0])) or 2 * sum(bool(_JSON.match(t)) for t in texts) >= len(texts)


def _is_fasttext(texts: Sequence[str], sample: Sequence[Line], request: Request) -> bool:
    """Its labels are also met in the cells of tables."""
    if 2 * sum(bool(fasttext.LABEL.search(text)) for text in texts) < len(texts):
        return False
    if fasttext.LABEL.search(texts[0]):
        return not (all(map(_LABEL_IN_CELL.match, texts)) and _is_table(sample, request))
    grid = table.likeliest(sample, request)
    return not (grid.is_named and grid.width > 1)


def _is_conllu(texts: Sequence[str]) -> bool:
    if any(map(conllu.HEADER.fullmatch, texts)):
        return True
    first = next((text for text in texts if not text.startswith("#")), None)
    commented = any(re.match(r"# *(sent_id|text|newdoc)\b.* = ", text) for text in texts[:1])
    if first is None:
        return commented and all(map(columns.KEYED_COMMENT.match, texts))
    fields = split_fields(first)
    if not conllu.ID.fullmatch(fields[0]):
        return False
    tabs = first.count("\t")
    if tabs >= len(conllu.COLUMNS) - 1:
        # Other formats with numbered words have no head in the seventh column.
        head = first.split("\t")[6]
        return tabs == len(conllu.COLUMNS) - 1 or head == "_" or head.isdecimal()
    # Its tabs became spaces, or a field was lost: the error will say so.
    return commented and (len(fields) >= 8 or (not tabs and "_" in fields[2:]))


def _is_table(sample: Sequence[Line], request: Request) -> bool:
    if request.text_column is not None or request.sentence_column is not None:
        return True
    rows = columns.sample_rows(sample)
    if not rows or any(line.text and columns.is_separator(line) for line in sample):
        return False
    ending = suffix(sample[0].source)
    grid = table.likeliest(sample, request)
    if grid.width == 1:
        if ending in ("csv", "tsv") and not (grid.is_named or request.tagging):
            _refuse_partly_labelled(sample)
        return grid.is_named and ending in ("csv", "tsv")
    if not grid.rows:
        return grid.is_named and (ending == "csv" or bool(grid.header and _is_bare(grid.header)))
    found = grid.columns(sample[0], request)
    if grid.delimiter == "\t":
        if not grid.is_named and grid.regular < 0.5:
            return False
        if table.holds_words(grid, found):
            numbered = found.sentence_column() is not None
            return numbered and (grid.is_named or grid.paragraphs == 1)
        # One line of a few words and a label in capitals may as well be one word.
        lone = len(grid.rows) == 1 and not grid.header and _LABEL.fullmatch(grid.rows[0][-1])
        return not lone
    if (
        grid.is_named
        and grid.header
        and (ending == "csv" or _is_bare(grid.header) or grid.regular > 0.9)
    ):
        return True
    if grid.regular < 0.8 or _have_labels(rows, request):
        return False
    return ending == "csv" or (grid.delimiter != "|" and _is_delimited(grid, found.values))


def _refuse_partly_labelled(sample: Sequence[Line]) -> None:
    """With no header, its first rows could be titles, and its labels the ends of texts."""
    lines = [line.text + line.blanks for line in sample if line.text]
    for delimiter in table.DELIMITERS:
        empty = sum(line.endswith(delimiter) for line in lines)
        if len(lines) / 2 <= empty < sum(delimiter in line for line in lines):
            raise sample[0].error(
                "most rows end in an empty cell, so the file needs a header, such as text,label"
            )


def _is_bare(header: Row) -> bool:
    """Whether no space follows a delimiter, as one does in prose."""
    return not any(cell.startswith(" ") for cell in header.cells)


def _is_delimited(grid: table.Grid, values: Sequence[Sequence[str]]) -> bool:
    """Whether rows with no header are a table, and not prose with as many commas on each line."""
    prose = sum(
        row[1].startswith(" ") or bool(re.search(r"[0-9]\0[0-9]{3}\b", "\0".join(row[:2])))
        for row in grid.rows
    )
    labels = any(
        are_tags(own) or not are_texts(own) or 2 * len(set(own)) <= len(own)
        for own in values
        if all(own)
    )
    return len(grid.rows) > 1 and labels and 2 * prose < len(grid.rows)


def _have_labels(rows: Sequence[Row], request: Request) -> bool:
    """Whether the last of the fields that blanks separate mostly looks like a label."""
    width = columns.usual_width(rows)
    last = [row.cells[-1].strip('"') for row in rows if len(row.cells) == width]
    # Capitals alone prove little in a few lines: a sentence can end in NYC.
    trusted = len(last) >= (2 if width == 2 else 5) and (not request.tagging or _repeat(last))
    pattern = _LABEL if trusted else _TAG
    labels = sum(bool(pattern.match(own) and _LABEL.fullmatch(own.split(";")[0])) for own in last)
    if request.classes:
        known = set(map(str, request.classes))
        labels = max(labels, sum(own in known and own.isupper() for own in last))
    return width > 1 and labels >= max(len(rows) / 2, 2)


def _repeat(labels: Sequence[str]) -> bool:
    return len(labels) > 2 and 2 * len(set(labels)) <= len(labels)


def _are_columns(sample: Sequence[Line], request: Request) -> bool:
    rows = columns.sample_rows(sample)
    width = columns.usual_width(rows)
    usual = [row.cells for row in rows if len(row.cells) == width]
    regular = len(usual) >= 0.8 * len(rows)
    plausible = not request.tagging or width == 1 or _repeat([cells[-1] for cells in usual])
    signs = (
        any(line.text and columns.is_separator(line) for line in sample),  # -DOCSTART-
        regular and any(columns.KEYED_COMMENT.match(line.text) for line in sample),
        regular and width > 1 and named_header(rows, request, least=2) is not None,
        2 * sum(is_tabbed(row.line.text) for row in rows) >= len(rows) > 0,
        _have_labels(rows, request),
        regular and plausible and columns.count_paragraphs(sample) > 1,
    )
    if any(signs):
        return True
    if request.tagging or not rows or len(usual) < len(rows):
        return False
    # Lines of one width, with no other sign.
    return len(rows) > 1 or (width == 2 and _LABEL.fullmatch(usual[0][1]) is not None)
