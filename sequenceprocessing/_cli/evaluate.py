"""`sequenceprocessing evaluate`."""

from __future__ import annotations

import argparse
from typing import Any

from .._text import Corpus
from .._text.formats.blocks import as_json
from .._text.labels import Label, composed
from .features import feature_columns
from .inputs import add_layout, add_model, add_outside, chosen_model, corpus_at
from .output import add_json, complain


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model(parser)
    add_outside(parser)
    parser.add_argument("test", metavar="TEST", help="a labelled corpus, or - for standard input")
    add_json(parser)
    add_layout(parser)


def run(arguments: argparse.Namespace) -> None:
    """Score a model on a labelled corpus."""
    model = chosen_model(arguments, "tagger", "classifier")
    features = feature_columns(arguments, model.feature_columns_)
    corpus = corpus_at(arguments.test, arguments, model.column_, features)
    any_known = _respell(corpus, model.classes_)
    scores = model.evaluate(corpus)
    if not any_known:
        seen = f"reading it as {corpus.layout}"
        complain("warning", f"the model knows none of these labels, {seen}; try --column")
    print(as_json(scores.to_dict()) if arguments.json else scores)


def _respell(corpus: Corpus, classes: list[Label]) -> bool:
    """A table's "1" is a model's 1, as it has no other way to write it. Says if any is known."""
    known = {composed(str(label)): label for label in classes}
    met = set()

    def respelt(label: Any) -> Any:
        if isinstance(label, list):
            return list(map(respelt, label))
        met.add(str(label))
        return label if label is None else known.get(str(label), label)

    for sentence in corpus:
        sentence.labels = respelt(sentence.labels)
        sentence.label = respelt(sentence.label)
    return not met.isdisjoint(known)
