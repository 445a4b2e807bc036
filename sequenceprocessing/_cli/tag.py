"""`sequenceprocessing tag`."""

from __future__ import annotations

import argparse
import contextlib
import itertools
import json
import sys
from collections.abc import Iterable, Iterator
from typing import Any

import sequenceprocessing as sp

from .._models import Labeller
from .._models.training import progress_bar
from .._text import Block, Request, read_blocks


def _groups(blocks: Iterable[Block], size: int) -> Iterator[list[Block]]:
    """Up to `size` blocks at a time, and fewer if they are long."""
    remaining = iter(blocks)
    for first in remaining:
        group, words = [first], len(first.sentence or ())
        for block in itertools.islice(remaining, size - 1):
            group.append(block)
            words += len(block.sentence or ())
            if words > 10_000:
                break
        yield group


def _tagged(model: Any, group: list[Block], as_json: bool) -> Iterator[str]:
    sentences = [block.sentence for block in group if block.sentence is not None]
    if not as_json:
        labels = iter(model.predict(sentences))
        for block in group:
            yield from block.write("O" if block.sentence is None else next(labels))
        return
    for sentence, found in zip(sentences, model.predict_with_confidence(sentences)):
        if isinstance(model, sp.Classifier):
            record = {"label": found[0], "confidence": round(found[1], 4)}
        else:
            record = {
                "labels": [label for label, _ in found],
                "confidences": [round(p, 4) for _, p in found],
            }
            if model.has_spans:
                record["spans"] = [span._asdict() for span in sp.metrics.spans(record["labels"])]
        yield json.dumps({"words": sentence.words, **record}, ensure_ascii=False)


def run(arguments: argparse.Namespace) -> None:
    """Label a file or a pipe as it streams by, and write it back in its own format."""
    model = Labeller.load(arguments.model)
    piped = arguments.file == "-"
    typed = piped and sys.stdin.isatty()
    size = (1 if typed else 256) if arguments.batch_size is None else arguments.batch_size
    if size < 1:
        raise ValueError(f"--batch-size: expected at least 1, got {size}")
    with contextlib.ExitStack() as stack:
        stream = sys.stdin.buffer if piped else stack.enter_context(open(arguments.file, "rb"))
        format = arguments.format or ("text" if typed else None)
        _, blocks = read_blocks(
            stream,
            "standard input" if piped else arguments.file,
            Request(format, arguments.column, arguments.word_column, tagging=True),
        )
        bar = stack.enter_context(
            progress_bar(sys.stderr.isatty() and not sys.stdout.isatty(), 0, unit=" words")
        )
        for group in _groups(blocks, size):
            sys.stdout.writelines(line + "\n" for line in _tagged(model, group, arguments.json))
            sys.stdout.flush()
            if bar is not None:
                bar.update(sum(len(block.sentence or ()) for block in group))
