"""`sequenceprocessing zero-shot`."""

from __future__ import annotations

import argparse

from .._models import Classifier
from .inputs import add_layout, add_model, chosen_model, documents, opened
from .output import add_json, check_output, report


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model(parser)
    parser.add_argument("file", metavar="FILE", nargs="?", help="texts like those it is to meet")
    parser.add_argument(
        "--labels",
        metavar="NAME[=DESCRIPTION]",
        nargs="+",
        required=True,
        help="names alone may also stand between commas",
    )
    parser.add_argument("--output", "-o", metavar="MODEL", required=True)
    parser.add_argument("--template", help="the text around each label, which stands at {}")
    parser.add_argument("--multi-label", action="store_true", help="decide each label alone")
    add_json(parser)
    add_layout(parser, words=False, labels=False)


def run(arguments: argparse.Namespace) -> None:
    """Make a classifier from the names of its labels, and from unlabelled texts."""
    check_output(arguments.output, "the model", [arguments.file, arguments.model])
    labels = _described(arguments.labels)
    texts = None
    if arguments.file:
        with opened(arguments.file) as (stream, source):
            texts = [own.text for own in documents(stream, source, arguments)]
    lender = chosen_model(arguments, "embedder", "classifier")
    model = Classifier.zero_shot(lender, labels, texts, arguments.template, arguments.multi_label)
    model.save(arguments.output, arguments.precision)
    facts = {"model": arguments.output, "kind": model.kind, "labels": len(labels)}
    report({**facts, "unlabelled": texts and len(texts)}, arguments.json)


def _described(given: list[str]) -> dict[str, str]:
    labels: dict[str, str] = {}
    for argument in given:
        for entry in [argument] if "=" in argument else filter(str.strip, argument.split(",")):
            name, _, description = map(str.strip, entry.partition("="))
            if not name or name in labels:
                raise ValueError(f"--labels: expected a new name in {entry!r}")
            labels[name] = description or name
    return labels
