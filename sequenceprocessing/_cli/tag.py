"""`sequenceprocessing tag`."""

from __future__ import annotations

import argparse
import re
from collections.abc import Iterator
from functools import partial
from typing import Any

from .._models import Regressor, Tagger
from .._text.formats.blocks import Block, as_json
from .._text.reading import read_blocks
from .._text.sentences import Sentence
from .extract import record_of, with_fields
from .features import attach, copied, feature_columns
from .inputs import (
    Document,
    add_layout,
    add_model,
    add_outside,
    add_stream,
    batch_size,
    chosen_model,
    groups,
    is_typed,
    opened,
    request_of,
    warn_of_titles,
)
from .long import LongTexts, add_long
from .output import add_json, answer, complain, counter

_MOST_WORDS = 10_000  # that are held at a time, beyond one sentence
_ATTACHED = re.compile(r"[^\W\d]{4}[,.;:!?]+$")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model(parser)
    add_outside(parser)
    add_stream(parser, "sentences in any format")
    add_long(parser)
    parser.add_argument(
        "--reject",
        type=float,
        metavar="SHARE",
        help="give no label to a text less familiar than all but this share, such as 0.05",
    )
    add_json(parser)
    add_layout(parser, labels=False)


def run(arguments: argparse.Namespace) -> None:
    """Label a file or a pipe as it streams by, and write it back in its own format."""
    size = batch_size(arguments, 256)
    reject = arguments.reject
    kinds = ("tagger", "classifier", "regressor") if reject is None else ("classifier",)
    model = chosen_model(arguments, *kinds)
    if reject is not None:
        model.predict([], reject=reject)  # so that it fails before a line is written
    is_tagger = isinstance(model, Tagger)
    request = request_of(
        arguments,
        format=arguments.format or ("text" if is_typed(arguments) else None),
        remembered=model.column_ if is_tagger and not arguments.json else None,
        classes=getattr(model, "classes_", ()),
        pairs=model.reads_pairs_,
        tagging=True,
        of_texts=not is_tagger,
        dialogue=size == 1,
    )
    write = _records if arguments.json else _written_back
    with (
        opened(arguments.file) as (stream, source),
        counter(" words") as bar,
        LongTexts(arguments.long, source) as long,
    ):
        if features := feature_columns(arguments, model.feature_columns_):
            with copied(stream) as copy, copy.open("rb") as again:
                layout, unread = read_blocks(again, source, request)
                read = list(unread)
                found = (block.sentence for block in read if block.sentence is not None)
                attach(found, copy, source, request_of(arguments), features)
            blocks: Iterator[Block] = iter(read)
        else:
            layout, blocks = read_blocks(stream, source, request)
        warn_of_titles(source, layout)
        watching = is_tagger and layout.format == "text"
        for group in groups(blocks, size, lambda block: len(block.sentence or ()), _MOST_WORDS):
            sentences = [block.sentence for block in group if block.sentence is not None]
            if watching and (word := _unsplit_word(model, sentences)):
                advice = "for running text, use the extract command"
                complain("warning", f"{source}: {word!r} is taken as one word; {advice}")
                watching = False
            answer(list(write(model, group, long, reject)))
            if bar is not None:
                bar.update(sum(map(len, sentences)))


def _unsplit_word(tagger: Tagger, sentences: list[Sentence]) -> str | None:
    """A word with punctuation on it, if the tagger's corpus would have had two."""
    words = (word for sentence in sentences for word in sentence.words)
    suspects = (word for word in words if not word[-1].isalnum() and _ATTACHED.search(word))
    return next((word for word in suspects if len(tagger.splitter_.words(word)) > 1), None)


def _inputs(group: list[Block]) -> tuple[list[Any], bool]:
    """What the model is to read, and whether that is raw text, which it splits in its own way."""
    raw = any(block.raw for block in group)
    sentences = [block.sentence for block in group if block.sentence is not None]
    return [(sentence.pair or sentence.text) if raw else sentence for sentence in sentences], raw


def _numbers(model: Regressor, inputs: list[Any], long: LongTexts) -> list[Any]:
    """With the digits that float32 has."""
    found = long.answer(model.predict, inputs)
    if found.ndim > 1:
        raise ValueError(f"the model gives {found.shape[1]} numbers a text; call predict in Python")
    return [float(f"{number:.6g}") for number in found.tolist()]


def _written_back(
    model: Any, group: list[Block], long: LongTexts, reject: float | None
) -> Iterator[str]:
    inputs, raw = _inputs(group)
    outside = "O"
    if isinstance(model, Tagger):
        found = model.extract(inputs) if raw else model.predict(inputs)
        outside = str(model.scheme_.outside) if model.scheme_ else outside
    elif isinstance(model, Regressor):
        found = _numbers(model, inputs, long)
    else:
        found = long.answer(partial(model.predict, reject=reject), inputs)
        found = [tuple(own) if isinstance(own, list) else own for own in found]
    answers = iter(found)
    for block in group:
        yield from block.write(outside if block.sentence is None else next(answers))


def _records(
    model: Any, group: list[Block], long: LongTexts, reject: float | None
) -> Iterator[str]:
    inputs, raw = _inputs(group)
    fields = [block.fields for block in group if block.sentence is not None]
    if raw and isinstance(model, Tagger):
        yield from map(record_of, map(Document, inputs, fields), model.extract(inputs))
        return
    for given, own, found in zip(inputs, fields, _answers(model, inputs, long, reject)):
        if raw:
            yield with_fields(Document(given, own), found)
        else:
            yield as_json({"words": given.words, **found})


def _answers(
    model: Any, inputs: list[Any], long: LongTexts, reject: float | None
) -> Iterator[dict[str, Any]]:
    if isinstance(model, Regressor):
        yield from ({"score": number} for number in _numbers(model, inputs, long))
    elif isinstance(model, Tagger):
        for found in map(_several, model.predict_with_confidence(inputs)):
            if model.scheme_:
                found["spans"] = [span._asdict() for span in model.scheme_.spans(found["labels"])]
            yield found
    else:
        for own in long.answer(partial(model.predict_with_confidence, reject=reject), inputs):
            if own is None:
                yield dict.fromkeys(_several([]) if model.multi_label_ else ("label", "confidence"))
            elif model.multi_label_:
                yield _several(own)
            else:
                yield {"label": own[0], "confidence": round(own[1], 4)}


def _several(found: list[tuple[Any, float]]) -> dict[str, Any]:
    confidences = [round(confidence, 4) for _, confidence in found]
    return {"labels": [label for label, _ in found], "confidences": confidences}
