"""`sequenceprocessing embed`."""

from __future__ import annotations

import argparse
import sys
from typing import BinaryIO

import numpy as np

from .._feedback import progress_bar
from .._files.replacing import replacing
from .inputs import (
    add_layout,
    add_model,
    add_stream,
    batch_size,
    chosen_model,
    documents,
    groups,
    opened,
)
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
    add_json(parser)
    add_layout(parser, words=False, labels=False)


def run(arguments: argparse.Namespace) -> None:
    """Write a vector for each text to a NumPy file, in memory that does not grow with them."""
    size = batch_size(arguments, 2048)
    check_output(arguments.output, "the vectors", [arguments.file, arguments.model])
    embedder = chosen_model(arguments, "embedder")
    count = 0
    bars = progress_bar(sys.stderr.isatty(), 0, unit=" texts")
    with (
        opened(arguments.file) as (stream, source),
        replacing(arguments.output) as file,
        bars as bar,
    ):
        _write_header(file, count, embedder.width)
        unread = (document.text for document in documents(stream, source, arguments))
        for texts in groups(unread, size, len, _MOST_CHARACTERS):
            file.write(embedder.encode(texts, arguments.normalize, arguments.prompt).data)
            count += len(texts)
            if bar is not None:
                bar.update(len(texts))
        _write_header(file, count, embedder.width)
    report({"vectors": arguments.output, "texts": count, "width": embedder.width}, arguments.json)


def _write_header(file: BinaryIO, rows: int, width: int) -> None:
    """NumPy pads it so that it is as long for any number of rows, and can be written over."""
    file.seek(0)
    header = {"descr": np.dtype(np.float32).str, "fortran_order": False, "shape": (rows, width)}
    np.lib.format.write_array_header_1_0(file, header)
