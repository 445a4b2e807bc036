"""Reading a file: as a stream of blocks, or whole, with the checks that need all of it."""

from __future__ import annotations

import itertools
import os
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from .._bridge.arguments import as_choice, as_flag, as_instance, as_integer
from .._feedback import warn
from .containers import unpacked
from .detection import detect, take_sample
from .formats import FORMATS, jsonl
from .formats.blocks import Block
from .labelling import settled
from .layout import Column, Layout, Request, option
from .lines import Line
from .review import Review
from .schemes import Scheme
from .sentences import MAX_FILE, Corpus, CorpusError, as_strings

CHOICES = {"format": FORMATS, "offsets": ("characters", "utf-16"), "nested": ("outer", "inner")}
_MOST_WARNINGS = 5


def read_corpus(
    path: str | os.PathLike[str],
    format: str | None = None,
    *,
    column: Column | None = None,
    word_column: Column | None = None,
    text_column: Column | None = None,
    sentence_column: Column | None = None,
    header: bool | None = None,
    encoding: str | None = None,
    label_names: Sequence[str] | Mapping[int, str] | None = None,
    label_separator: str | None = None,
    offsets: str | None = None,
    nested: str | None = None,
    pair_column: Column | None = None,
) -> Corpus:
    """Reads a file of sentences. Words and labels come back in Unicode's composed form, NFC.

    `format` is "starlang", "columns", "conllu", "text", "csv", "jsonl" or "fasttext"; gzip, a JSON
    array, Parquet and .xlsx need none. `column` holds the labels. Each column is a name or a number
    from 0, and `header` says whether a row names them. What is not given, the file's content
    decides: see the corpus's `layout`. `pair_column` holds the second text of each pair.

    `label_names` are those of labels that the file has as numbers, and `label_separator` parts the
    labels of a text that has several. Of spans, `offsets` count "characters" or "utf-16" units, and
    `nested` keeps the "outer" or the "inner" of those that overlap.
    """
    columns = (column, word_column, text_column, sentence_column)
    labels = (as_names(label_names), label_separator, offsets, nested)
    source = os.fspath(path)
    with open(source, "rb") as stream:
        request = Request(format, *columns, header, encoding, *labels, pair_column)
        return read_whole(stream, source, request)


def as_names(names: Sequence[str] | Mapping[int, str] | None) -> dict[int, str] | None:
    """By number. A config's `id2label` has those as strings."""
    if names is None:
        return None
    if isinstance(names, Mapping):
        keys = [int(key) if isinstance(key, str) and key.isdecimal() else key for key in names]
        numbers: Any = [as_integer(key, "label_names") for key in keys]
        names = list(names.values())
    else:
        numbers = itertools.count()
    found = dict(zip(numbers, as_strings(names, "label_names")))
    if not found or not all(map(str.strip, found.values())):
        raise ValueError(f"label_names: expected a name for each number, got {names!r:.60}")
    return found


def read_blocks(
    stream: Any, source: str, request: Request | None = None
) -> tuple[Layout, Iterator[Block]]:
    """The layout of a buffered binary stream, and its blocks, read as they are asked for."""
    request = _checked(request or Request())
    contents = unpacked(stream, source, request)
    request = request._replace(format=contents.format, delimiter=contents.delimiter)
    lines = contents.lines
    sample = take_sample(lines, request)
    reader = FORMATS[request.format or detect(sample, request)]
    evidence = sample or [Line(source, 1, "")]
    if reader is jsonl and not request.tagging:
        rest = list(lines)
        evidence = evidence + jsonl.late_labels(sample, rest, request)
        lines = iter(rest)
    layout = reader.decide(evidence, request)._replace(
        container=contents.name, unit=evidence[0].unit, every_row=request.tagging
    )
    layout = layout._replace(label_names=as_names(contents.label_names.get(layout.remembered)))
    if request.tagging and layout.format != "conllu":  # which alone is written in place
        layout = layout._replace(labels=None, spans=False)
    return layout, reader.read(itertools.chain(sample, lines), layout)


def _checked(request: Request) -> Request:
    for name, choices in CHOICES.items():
        if (choice := getattr(request, name)) is not None:
            as_choice(choice, name, choices)
    for name in ("encoding", "label_separator"):
        if (text := getattr(request, name)) is not None:
            as_instance(text, name, str)
    checked: dict[str, Any] = {
        name: column if isinstance(column, str) else as_integer(column, name)
        for name, column in request.chosen().items()
    }
    if request.pair_column is not None and request.text_column is None:
        raise ValueError(
            f"{option('pair_column')} needs the first side too: {option('text_column')}"
        )
    if request.header is not None:
        checked["header"] = as_flag(request.header, "header")
    return request._replace(**checked)


def read_whole(stream: Any, source: str, request: Request) -> Corpus:
    size = os.fstat(stream.fileno()).st_size
    if size > MAX_FILE:
        raise CorpusError(f"{source}: {size:,} bytes is past the limit of {MAX_FILE:,}")
    layout, unread = read_blocks(stream, source, request)
    review = Review(source, layout.unit)
    blocks = []
    for block in unread:
        if block.doubt:
            line = block.lines[0] if block.sentence is None else block.sentence.line
            review.doubt(line, block.doubt)
        if block.sentence is not None:
            blocks.append(block.kept())
    layout = layout._replace(spans=layout.spans or any(own.marks is not None for own in blocks))
    sentences = []
    for block in settled(blocks, layout, request, review):
        assert block.sentence is not None
        sentences.append(block.sentence)
        review.note(block)

    scheme = Scheme.of_sentences(sentence.labels or () for sentence in sentences)
    for message in review.warnings(sentences, layout, scheme)[:_MOST_WARNINGS]:
        warn(message)
    if not any(sentences):
        cause = ""
        if sentences and layout.text is not None:
            cause = (
                f": no row has a text in {layout.title(layout.text)}; see {option('text_column')}"
            )
        raise CorpusError(f"{source}: the corpus is empty{cause}")
    description = f"{layout}; {scheme.name} tags" if scheme else str(layout)
    return Corpus(sentences, source, layout.format, column=layout.remembered, layout=description)
