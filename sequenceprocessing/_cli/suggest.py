"""`sequenceprocessing suggest`."""

from __future__ import annotations

import argparse
from collections.abc import Sequence
from typing import Any

from .._models import Tagger, suggest
from .._text.containers import unpacked
from .._text.formats import table
from .._text.formats.records import read_rows
from .._text.layout import Layout
from .._text.lines import Line
from .._text.reading import read_blocks
from .._text.sentences import Sentence
from .._text.worksheet import Worksheet
from .features import copied, read_copy
from .inputs import PIPE, add_layout, add_model, chosen_model, opened, request_of
from .output import answer, complain, report


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model(parser)
    parser.add_argument("file", metavar="FILE", help="texts, of which some may have labels")
    parser.add_argument("--count", type=int, default=50, help="how many; by default 50")
    parser.add_argument(
        "--mark",
        action="store_true",
        help="write no rows, but number them by round in a column of the CSV file itself",
    )
    add_layout(parser)


def run(arguments: argparse.Namespace) -> None:
    """Write the unlabelled rows that are most worth labelling next, or mark them in their file."""
    if arguments.count < 1:
        raise ValueError(f"--count: expected at least 1, got {arguments.count}")
    if arguments.mark and arguments.file == PIPE:
        raise ValueError("--mark: expected a file, got standard input")
    model = chosen_model(arguments, "embedder", "classifier", "tagger")
    column, pairs = getattr(model, "column_", None), getattr(model, "reads_pairs_", False)
    request = request_of(arguments, remembered=column, pairs=pairs)
    with opened(arguments.file) as (stream, source), copied(stream) as copy:
        corpus = read_copy(copy, source, request)
        with copy.open("rb") as first, copy.open("rb") as second:
            layout = read_blocks(first, source, request)[0]
            lines = list(unpacked(second, source, request).lines)
        sheet = None
        if arguments.mark:
            sheet = Worksheet(source, copy.read_bytes(), layout, arguments.encoding)

    seen = sheet.suggested() if sheet else ()
    done = [i for i, own in enumerate(corpus) if _has_label(own) or own.line in seen]
    texts = [_text(own, model) for own in corpus]
    chosen = [corpus[i] for i in suggest(model, texts, arguments.count, done)]
    if not chosen:
        raise ValueError(f"{source}: no text is left to label, reading it as {corpus.layout}")
    if len(chosen) < arguments.count:
        complain("warning", f"{source}: only {len(chosen)} texts are left to label")
    if sheet:
        number = sheet.mark({own.line for own in chosen})
        report({"file": source, "round": number, "rows": len(chosen)}, in_json=False)
    else:
        answer(_to_fill_in(chosen, layout, lines))


def _has_label(sentence: Sentence) -> bool:
    return sentence.label not in (None, []) or (bool(sentence.labels) and sentence.spans != [])


def _text(sentence: Sentence, model: Any) -> Sentence | str:
    """A tagger splits raw text in its own way."""
    return sentence.text or sentence if isinstance(model, Tagger) else sentence


def _to_fill_in(chosen: Sequence[Sentence], layout: Layout, lines: list[Line]) -> list[str]:
    """The rows or records as the file has them; of any other format, a text a line."""
    if layout.format == "jsonl":
        records = {line.number: line.text for line in lines}
        return [records[own.line or 0] for own in chosen]
    if layout.format != "csv" or layout.text is None:
        return [" ".join(own.words) if own.text is None else own.text for own in chosen]
    rows = {row.line.number: row for row in read_rows(lines, layout.delimiter)}
    cells = {layout.header: "label"} if layout.header else {}
    cells.update((own.line or 0, "") for own in chosen)
    if layout.labels is None:
        return [table.extended(rows[number], cell, layout) for number, cell in cells.items()]
    return [table.as_written(rows[number], layout) for number in cells]
