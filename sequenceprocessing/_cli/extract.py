"""`sequenceprocessing extract`."""

from __future__ import annotations

import argparse

from .._text import Entity
from .._text.formats.blocks import as_json, entity_records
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
from .output import add_json, answer, counter

_MOST_CHARACTERS = 100_000  # that are held at a time, beyond one document


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model(parser)
    add_stream(parser, "a document a line")
    add_json(parser)
    add_layout(parser, labelled=False)


def run(arguments: argparse.Namespace) -> None:
    """Find the entities of raw text, and write a line of JSON for each document."""
    size = batch_size(arguments, 256)
    tagger = chosen_model(arguments, "tagger")
    with opened(arguments.file) as (stream, source), counter(" documents") as bar:
        for texts in groups(documents(stream, source, arguments), size, len, _MOST_CHARACTERS):
            answer(map(record_of, texts, tagger.extract(texts)))
            if bar is not None:
                bar.update(len(texts))


def record_of(text: str, entities: list[Entity]) -> str:
    return as_json({"text": text, "entities": entity_records(entities)})
