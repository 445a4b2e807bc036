"""`sequenceprocessing distil`."""

from __future__ import annotations

import argparse
import os
import time
from typing import Any

from .._files.container import PRECISIONS
from .._models import Learner, Reranker, Tagger, distil
from .._text.sentences import Corpus
from .inputs import (
    PIPE,
    add_layout,
    add_model,
    add_outside,
    chosen_model,
    corpus_at,
    documents,
    opened,
)
from .output import add_json, check_output, report


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model(parser)
    add_outside(parser)
    parser.add_argument(
        "texts", metavar="TEXTS", help="a text on each line, or a table; - for standard input"
    )
    parser.add_argument("--output", "-o", metavar="STUDENT", required=True)
    parser.add_argument(
        "--student",
        metavar="LAYERS|NAME",
        help="so many of MODEL's layers, or a checkpoint to tune; by default, the fastest good one",
    )
    parser.add_argument("--labelled", metavar="CORPUS", help="gold data to mix in")
    parser.add_argument(
        "--dev", default="0.05", help="the share of the texts to hold out, or a labelled corpus"
    )
    parser.add_argument(
        "--excerpts",
        type=int,
        help="of each text, that a classifier also answers; up to 4 if unset",
    )
    parser.add_argument(
        "--checkpoint", metavar="FILE", help="the same command goes on from it, if it is stopped"
    )
    parser.add_argument(
        "--file-precision", choices=PRECISIONS, default="float32", help="of STUDENT"
    )
    parser.add_argument("--epochs", type=int, help="by default, fewer for more texts")
    parser.add_argument("--learning-rate", type=float, help="at its peak")
    parser.add_argument("--seed", type=int, help="one seed gives one model")
    add_json(parser)
    add_layout(parser)


def run(arguments: argparse.Namespace) -> None:
    """Train a small, fast model on the answers that a larger one gives to raw texts."""
    inputs = [arguments.model, arguments.texts, arguments.labelled, arguments.dev]
    check_output(arguments.output, "the student", [*inputs, arguments.checkpoint])
    if arguments.checkpoint:
        check_output(arguments.checkpoint, "the checkpoint", inputs)
    teacher = chosen_model(arguments)
    start = time.perf_counter()
    student = distil(
        teacher,
        _texts(teacher, arguments),
        _student(teacher, arguments),
        arguments.labelled and _gold(arguments.labelled, teacher, arguments),
        float(arguments.dev)
        if _is_number(arguments.dev)
        else _gold(arguments.dev, teacher, arguments),
        excerpts=arguments.excerpts,
        epochs=arguments.epochs,
        learning_rate=arguments.learning_rate,
        seed=arguments.seed,
        checkpoint=arguments.checkpoint,
    )
    student.save(arguments.output, arguments.file_precision)
    found = student.distillation_._asdict()
    facts = {
        "model": arguments.output,
        "kind": student.kind,
        **{name: round(own, 4) if isinstance(own, float) else own for name, own in found.items()},
        "bytes": os.path.getsize(arguments.output),
        "seconds": round(time.perf_counter() - start, 1),
    }
    report(facts, arguments.json)


def _is_number(given: str) -> bool:
    return given != PIPE and not os.path.exists(given) and given.replace(".", "", 1).isdecimal()


def _student(teacher: Any, arguments: argparse.Namespace) -> Any:
    given = arguments.student
    if given is None or given.isdecimal():
        return given and int(given)
    if isinstance(teacher, Learner):
        return type(teacher)(pretrained=given, precision=arguments.precision)
    return type(teacher)(given, precision=arguments.precision)


def _gold(path: str, teacher: Any, arguments: argparse.Namespace) -> Corpus:
    pairs = not isinstance(teacher, Tagger) and getattr(teacher, "reads_pairs_", True)
    return corpus_at(path, arguments, getattr(teacher, "column_", None), pairs=pairs)


def _texts(teacher: Any, arguments: argparse.Namespace) -> Any:
    """A checkpoint may read pairs or single texts, so --pair-column says which these are."""
    is_trained = isinstance(teacher, Learner) and bool(teacher.history_)
    is_of_pairs = isinstance(teacher, Reranker) or (is_trained and teacher.reads_pairs_)
    if is_of_pairs or arguments.pair_column is not None:
        return _gold(arguments.texts, teacher, arguments)
    with opened(arguments.texts) as (stream, source):
        found = documents(stream, source, arguments, getattr(teacher, "column_", None))
        return [own.text for own in found]
