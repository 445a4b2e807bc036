"""`sequenceprocessing extract`."""

from __future__ import annotations

import argparse
from typing import Any

from .._text.formats.blocks import as_json, entity_records
from .._text.sentences import Pair
from .._text.splitting import Entity
from .inputs import (
    Document,
    add_layout,
    add_model,
    add_outside,
    add_stream,
    batch_size,
    chosen_model,
    documents,
    groups,
    opened,
)
from .output import add_json, answer, counter

_MOST_CHARACTERS = 100_000  # that are held at a time, beyond one document


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model(parser)
    add_outside(parser)
    add_stream(parser, "a document a line")
    parser.add_argument("--lines", action="store_true", help="a line end always ends a sentence")
    add_json(parser)
    add_layout(parser, words=False, labels=False)


def run(arguments: argparse.Namespace) -> None:
    """Find the entities of raw text, and write a line of JSON for each document."""
    size = batch_size(arguments, 256)
    tagger = chosen_model(arguments, "tagger")
    with opened(arguments.file) as (stream, source), counter(" documents") as bar:
        unread = documents(stream, source, arguments)
        for group in groups(unread, size, lambda document: len(document.text), _MOST_CHARACTERS):
            found = tagger.extract([document.text for document in group], lines=arguments.lines)
            answer(map(record_of, group, found))
            if bar is not None:
                bar.update(len(group))


def record_of(document: Document, entities: list[Entity]) -> str:
    return with_fields(document, {"entities": entity_records(entities)})


def with_fields(document: Document, answers: dict[str, Any]) -> str:
    """The answers, after the record's own fields. One whose name they need becomes `given_NAME`."""
    fields = document.fields()
    own = (
        {} if isinstance(document.text, Pair) else {"text": document.text}
    )  # its fields hold a pair
    record = {}
    for name, value in fields.items():
        if name in answers or (name in own and value not in (document.text, None)):
            while name in fields or name in record:
                name = "given_" + name
        record[name] = value
    return as_json({**record, **own, **answers})
