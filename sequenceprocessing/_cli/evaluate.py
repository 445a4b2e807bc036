"""`sequenceprocessing evaluate`."""

from __future__ import annotations

import argparse
from collections.abc import Iterator
from typing import Any

from .._models import Labeller, Learner
from .._text.formats.blocks import as_json
from .._text.labels import Label, composed
from .._text.sentences import Corpus
from .features import feature_columns
from .inputs import (
    add_layout,
    add_model,
    add_outside,
    chosen_model,
    corpus_at,
    labelled_part,
    model_of,
    warn_of_unlabelled,
)
from .judgements import read_judgements
from .output import add_json, answer, complain


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model(parser)
    add_outside(parser)
    parser.add_argument("test", metavar="TEST", help="a labelled corpus, or - for standard input")
    parser.add_argument("--errors", action="store_true", help="list the wrong answers instead")
    add_json(parser)
    add_layout(parser)
    search = parser.add_argument_group("search", "TEST then has queries, with their relevant ids.")
    search.add_argument("--documents", metavar="FILE", help="for an embedder to search")
    search.add_argument("--reranker", metavar="MODEL", help="to sort the first results anew")
    search.add_argument("--candidates", type=int, default=30, help="how many it sorts")


def run(arguments: argparse.Namespace) -> None:
    """Score a model on a labelled corpus, on scored pairs, or on a search."""
    if arguments.reranker and not arguments.documents:
        raise ValueError("--reranker: it sorts the results of a search, so it needs --documents")
    if arguments.errors:
        return answer(_errors(chosen_model(arguments, "classifier", "tagger"), arguments))
    if arguments.documents:
        scores = _of_search(arguments)
    elif isinstance(model := chosen_model(arguments), Learner):
        scores = model.evaluate(_labelled(model, arguments))
    else:
        scores = model.evaluate(corpus_at(arguments.test, arguments))
    print(as_json(getattr(scores, "to_dict", scores._asdict)()) if arguments.json else scores)


def _of_search(arguments: argparse.Namespace) -> Any:
    judgements = read_judgements(arguments)
    embedder = chosen_model(arguments, "embedder")
    name = arguments.reranker
    reranker = model_of(name, ["reranker"], precision=arguments.precision) if name else None
    return embedder.evaluate_search(*judgements, reranker, candidates=arguments.candidates)


def _errors(model: Any, arguments: argparse.Namespace) -> Iterator[str]:
    corpus = _labelled(model, arguments)
    for own in model.errors(corpus):
        line, confidence = corpus[own.index].line, round(own.confidence, 4)
        if arguments.json:
            yield as_json({"line": line, **own._asdict(), "confidence": confidence})
        else:
            yield f"line {line}: {own.gold!r}, but {own.predicted!r} at {confidence}: {own.text!r}"


def _labelled(model: Any, arguments: argparse.Namespace) -> Corpus:
    features = feature_columns(arguments, model.feature_columns_)
    corpus = corpus_at(arguments.test, arguments, model.column_, features, model.reads_pairs_)
    corpus, unlabelled = labelled_part(corpus)
    warn_of_unlabelled(corpus, unlabelled)
    has_labels = any(
        (own.labels if model.kind == "tagger" else own.label) is not None for own in corpus
    )
    if isinstance(model, Labeller) and has_labels and not _respell(corpus, model.classes_):
        seen = f"reading it as {corpus.layout}"
        complain("warning", f"the model knows none of these labels, {seen}; try --column")
    return corpus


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
