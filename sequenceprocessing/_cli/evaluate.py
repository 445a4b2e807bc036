"""`sequenceprocessing evaluate`."""

from __future__ import annotations

import argparse
from typing import Any

from .._models import Labeller, Learner
from .._text.formats.blocks import as_json
from .._text.labels import Label, composed
from .._text.sentences import Corpus
from .features import feature_columns
from .inputs import add_layout, add_model, add_outside, chosen_model, corpus_at, model_of
from .judgements import read_judgements
from .output import add_json, complain


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model(parser)
    add_outside(parser)
    parser.add_argument("test", metavar="TEST", help="a labelled corpus, or - for standard input")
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
    if arguments.documents:
        scores = _of_search(arguments)
    elif isinstance(model := chosen_model(arguments), Learner):
        scores = _of_corpus(model, arguments)
    else:
        scores = model.evaluate(corpus_at(arguments.test, arguments))
    print(as_json(getattr(scores, "to_dict", scores._asdict)()) if arguments.json else scores)


def _of_search(arguments: argparse.Namespace) -> Any:
    judgements = read_judgements(arguments)
    embedder = chosen_model(arguments, "embedder")
    name = arguments.reranker
    reranker = model_of(name, ["reranker"], precision=arguments.precision) if name else None
    return embedder.evaluate_search(*judgements, reranker, candidates=arguments.candidates)


def _of_corpus(model: Any, arguments: argparse.Namespace) -> Any:
    features = feature_columns(arguments, model.feature_columns_)
    corpus = corpus_at(arguments.test, arguments, model.column_, features, model.reads_pairs_)
    any_known = not isinstance(model, Labeller) or _respell(corpus, model.classes_)
    scores = model.evaluate(corpus)
    if not any_known:
        seen = f"reading it as {corpus.layout}"
        complain("warning", f"the model knows none of these labels, {seen}; try --column")
    return scores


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
