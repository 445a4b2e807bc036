"""`sequenceprocessing embed`."""

from __future__ import annotations

import argparse
import contextlib
import sys
from collections.abc import Iterable, Iterator
from functools import partial
from typing import BinaryIO

import numpy as np

from .._feedback import progress_bar
from .._files.replacing import replacing
from .._models import Embedder
from .extract import with_fields
from .inputs import (
    Document,
    add_layout,
    add_model,
    add_stream,
    batch_size,
    chosen_model,
    documents,
    groups,
    opened,
)
from .long import LongTexts, add_long
from .output import add_json, check_output, report

_MOST_CHARACTERS = 1_000_000  # that are held at a time, beyond one text


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model(parser)
    add_stream(parser, "a text a line")
    parser.add_argument("--output", "-o", metavar="VECTORS.npy", required=True)
    parser.add_argument(
        "--normalize",
        action=argparse.BooleanOptionalAction,
        help="to length 1; by default, the model decides",
    )
    parser.add_argument("--prompt", help="one of the model's, by name, or text to put before each")
    parser.add_argument("--dimensions", type=int, help="keep so many of a vector's first cells")
    add_long(parser)
    add_json(parser)
    chunks = parser.add_argument_group("chunks", "Split each text, and write a vector a chunk.")
    chunks.add_argument("--chunks", metavar="CHUNKS.jsonl", help="gets each one's text and offsets")
    chunks.add_argument("--max-tokens", type=int, help="by default, all that the model reads")
    chunks.add_argument("--overlap", type=int, default=0, help="in tokens")
    add_layout(parser, words=False, labels=False)


def run(arguments: argparse.Namespace) -> None:
    """Write a vector for each text to a NumPy file, in memory that does not grow with them."""
    size = batch_size(arguments, 2048)
    inputs = [arguments.file, arguments.model]
    check_output(arguments.output, "the vectors", inputs)
    if arguments.chunks:
        check_output(arguments.chunks, "the chunks", [*inputs, arguments.output])
    elif arguments.max_tokens is not None or arguments.overlap:
        raise ValueError("--max-tokens and --overlap need --chunks, the file to list them in")
    embedder = chosen_model(arguments, "embedder")
    options = {name: getattr(arguments, name) for name in ("normalize", "prompt", "dimensions")}
    encode = partial(embedder.encode, **options)
    width = encode([]).shape[1]
    count = 0
    with contextlib.ExitStack() as stack:
        stream, source = stack.enter_context(opened(arguments.file))
        long = stack.enter_context(LongTexts(arguments.long, source))
        found = documents(stream, source, arguments)
        unread: Iterable[str] = (document.text for document in found)
        if arguments.chunks:
            listing = stack.enter_context(replacing(arguments.chunks))
            unread = _chunks(found, embedder, arguments, listing)
        file = stack.enter_context(replacing(arguments.output))
        bar = stack.enter_context(progress_bar(sys.stderr.isatty(), 0, unit=" texts"))
        _write_header(file, count, width)
        for texts in groups(unread, size, len, _MOST_CHARACTERS):
            file.write(long.answer(encode, texts).data)
            count += len(texts)
            if bar is not None:
                bar.update(len(texts))
        _write_header(file, count, width)
    report({"vectors": arguments.output, "texts": count, "width": width}, arguments.json)


def _chunks(
    found: Iterable[Document], embedder: Embedder, arguments: argparse.Namespace, listing: BinaryIO
) -> Iterator[str]:
    """Each gets a line, with the place of its document and that record's other fields."""
    split = partial(embedder.split, max_tokens=arguments.max_tokens, overlap=arguments.overlap)
    for index, document in enumerate(found):
        rest = {name: own for name, own in document.fields().items() if own != document.text}
        for text, start, end in split(document.text, prompt=arguments.prompt):
            place = {"index": index, "start": start, "end": end}
            line = with_fields(Document(text, rest.copy), place)
            listing.write(line.encode(errors="backslashreplace") + b"\n")
            yield text


def _write_header(file: BinaryIO, rows: int, width: int) -> None:
    """NumPy pads it so that it is as long for any number of rows, and can be written over."""
    file.seek(0)
    header = {"descr": np.dtype(np.float32).str, "fortran_order": False, "shape": (rows, width)}
    np.lib.format.write_array_header_1_0(file, header)
