"""Reading a file: as a stream of blocks, or whole, with the checks that need all of it."""

from __future__ import annotations

import itertools
import os
import warnings
from collections.abc import Iterator, Sequence
from typing import Any

from .._bridge.arguments import as_choice, as_flag, as_instance, as_integer
from .detection import detect, take_sample
from .formats import FORMATS
from .formats.blocks import Block
from .formats.conllu import NO_VALUE
from .layout import Column, Layout, Request
from .lines import Line, read_lines
from .review import Review
from .schemes import Scheme
from .sentences import MAX_FILE, Corpus, CorpusError, Sentence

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
) -> Corpus:
    """Reads a file of sentences. Words and labels come back in Unicode's composed form, NFC.

    `format` is "starlang", "columns", "conllu", "text", "csv", "jsonl" or "fasttext". `column`
    holds the labels. Each column is a name or a number from 0, and `header` says whether a row
    names them. What is not given, the file's content decides: see the corpus's `layout`.
    """
    request = Request(format, column, word_column, text_column, sentence_column, header, encoding)
    source = os.fspath(path)
    with open(source, "rb") as stream:
        return read_whole(stream, source, request)


def read_blocks(
    stream: Any, source: str, request: Request | None = None
) -> tuple[Layout, Iterator[Block]]:
    """The layout of a buffered binary stream, and its blocks, read as they are asked for."""
    request = _checked(request or Request())
    lines = read_lines(stream, source, request.encoding)
    sample = take_sample(lines, request)
    reader = FORMATS[request.format or detect(sample, request)]
    layout = reader.decide(sample or [Line(source, 1, "")], request)
    if request.tagging and layout.format != "conllu":  # which alone is written in place
        layout = layout._replace(labels=None, spans=False)
    return layout, reader.read(itertools.chain(sample, lines), layout)


def _checked(request: Request) -> Request:
    if request.format is not None:
        as_choice(request.format, "format", FORMATS)
    if request.encoding is not None:
        as_instance(request.encoding, "encoding", str)
    checked: dict[str, Any] = {
        name: column if isinstance(column, str) else as_integer(column, name)
        for name, column in request.chosen().items()
    }
    if request.header is not None:
        checked["header"] = as_flag(request.header, "header")
    return request._replace(**checked)


def read_whole(stream: Any, source: str, request: Request) -> Corpus:
    size = os.fstat(stream.fileno()).st_size
    if size > MAX_FILE:
        raise CorpusError(f"{source}: {size:,} bytes is past the limit of {MAX_FILE:,}")
    layout, blocks = read_blocks(stream, source, request)
    sentences = []
    review = Review()
    for block in blocks:
        if block.sentence is not None:
            sentences.append(block.sentence)
            review.note(block)
    if not any(sentences):
        raise CorpusError(f"{source}: the corpus is empty")
    if layout.format == "conllu" and review.word_labels.keys() == {NO_VALUE}:
        for sentence in sentences:
            sentence.labels = None
    _make_sets(sentences, layout)

    scheme = Scheme.of_sentences(sentence.labels or () for sentence in sentences)
    for line, doubt in review.doubts(sentences, layout, scheme)[:_MOST_WARNINGS]:
        warnings.warn(f"{source}: line {line}: {doubt}", stacklevel=3)
    description = f"{layout}; {scheme.name} tags" if scheme else str(layout)
    return Corpus(sentences, source, layout.format, column=layout.remembered, layout=description)


def _make_sets(sentences: Sequence[Sentence], layout: Layout) -> None:
    """If any text has a list of labels, each has one."""
    if any(isinstance(sentence.label, list) for sentence in sentences):
        for sentence in sentences:
            if sentence.label is None and layout.format == "fasttext":
                sentence.label = []
            elif sentence.label is not None and not isinstance(sentence.label, list):
                sentence.label = [sentence.label]
