"""`sequenceprocessing train`."""

from __future__ import annotations

import argparse
import os
import sys
import time
from typing import Any

from .._files.container import PRECISIONS
from .._models import Classifier, Labeller, Tagger
from .._models.settings import TABLE
from .._runtime.program import GRADIENT_PRECISIONS
from .._text import Corpus
from .features import Columns, feature_columns
from .inputs import PIPE, add_layout, corpus_at, model_of
from .output import add_json, check_output, report

# Of the rest, two are arguments of `fit`, and the precision here is that of the file.
SETTINGS = [name for name in TABLE if name not in ("epochs", "batch_size", "precision")]
_OF_ONE_RUN = ("class_weight", "patience", "frozen_layers")  # which a resumed model may change


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("train", metavar="TRAIN", help="a labelled corpus, or - for standard input")
    parser.add_argument("--output", "-o", metavar="MODEL", required=True)
    parser.add_argument("--dev", help="a corpus, or a share such as 0.1, to choose the best epoch")
    parser.add_argument(
        "--resume", metavar="MODEL", help="go on from this model, with its settings"
    )
    parser.add_argument(
        "--checkpoint", metavar="FILE", help="written each epoch; the same command goes on from it"
    )
    parser.add_argument("--precision", choices=PRECISIONS, default="float32", help="of the file")
    parser.add_argument(
        "--training-precision", choices=GRADIENT_PRECISIONS, help="of the products in training"
    )
    add_json(parser)
    add_layout(parser)
    settings = parser.add_argument_group("settings")
    for name in ("epochs", "batch_size", *SETTINGS):
        default, values, text, _ = TABLE[name]
        options: dict[str, Any] = {"type": values.type, "choices": values.choices}
        if values.type is bool:
            action = argparse.BooleanOptionalAction if default is None else "store_true"
            options = {"action": action, "default": None}
        settings.add_argument("--" + name.replace("_", "-"), help=text, **options)


def run(arguments: argparse.Namespace) -> None:
    """Train a tagger, or a classifier if the corpus has labels for whole texts."""
    corpora = [arguments.train, arguments.dev, arguments.word_vectors]
    check_output(arguments.output, "the model", [*corpora, arguments.checkpoint])
    if arguments.checkpoint:
        check_output(arguments.checkpoint, "the checkpoint", [*corpora, arguments.resume])
    settings = {name: value for name in SETTINGS if (value := getattr(arguments, name)) is not None}
    model = _resumed(arguments.resume, settings) if arguments.resume else None
    features = feature_columns(arguments, model.feature_columns_ if model else ())
    corpus = corpus_at(arguments.train, arguments, model and model.column_, features)
    dev = _dev(arguments, corpus, features)
    model = model or _kind_for(corpus, arguments)(**settings)

    understood = {"layout": corpus.layout, "example": _example(corpus)}
    if sys.stderr.isatty():  # while there is still time to stop a run on a misread file
        print(*(f"{name}: {fact}" for name, fact in understood.items()), sep="\n", file=sys.stderr)
    start = time.perf_counter()
    model.fit(
        corpus,
        dev=dev,
        epochs=arguments.epochs,
        batch_size=arguments.batch_size,
        warm_start=True,
        checkpoint=arguments.checkpoint,
        precision=arguments.training_precision,
    )
    model.feature_columns_ = features
    model.save(arguments.output, arguments.precision)
    best = max(epoch.dev_score or 0 for epoch in model.history_)
    facts = {
        "model": arguments.output,
        "kind": model.kind,
        **understood,
        "sentences": len(corpus),
        "labels": len(model.classes_),
        "epochs": len(model.history_),
        "seconds": round(time.perf_counter() - start, 1),
        "dev_score": None if dev is None else round(best, 4),
    }
    report(facts, arguments.json)


def _resumed(name: str, settings: dict[str, Any]) -> Labeller[Any]:
    if fixed := [key for key in settings if key not in (*_OF_ONE_RUN, "revision")]:
        raise ValueError(
            f"--resume keeps the model's settings, so it cannot take {', '.join(fixed)}"
        )
    model: Labeller[Any] = model_of(
        name, ("tagger", "classifier"), revision=settings.get("revision")
    )
    # Patience is of no use to a run with no dev data, so it is not inherited.
    changed = {"patience": None, **{key: settings[key] for key in _OF_ONE_RUN if key in settings}}
    return model.set_params(**changed)


def _dev(arguments: argparse.Namespace, corpus: Corpus, features: Columns) -> Corpus | float | None:
    given = arguments.dev
    if not given:
        return None
    if given != PIPE and not os.path.exists(given) and given.replace(".", "", 1).isdecimal():
        return float(given)
    return corpus_at(given, arguments, corpus.column, features)


def _kind_for(corpus: Corpus, arguments: argparse.Namespace) -> type[Tagger | Classifier]:
    """Refuses what would train, but could only be nonsense."""
    seen = f"reading it as {corpus.layout}"
    of_words = [label for sentence in corpus for label in sentence.labels or ()]
    of_texts = [str(sentence.label) for sentence in corpus if sentence.label is not None]
    labels = of_words or of_texts
    if not labels:
        raise ValueError(f"{corpus.path}: no labels, {seen}; try --format or --column")
    chosen = arguments.column is not None or corpus.format == "starlang"
    if not chosen and len(labels) >= 20 and len(set(labels)) > 0.9 * len(labels):
        raise ValueError(
            f"{corpus.path}: nearly every label is different, as {labels[0]!r:.40} is, {seen}; "
            "give --column if they are the labels"
        )
    if of_words and 2 * sum(" " in word for s in corpus for word in s.words) > len(of_words):
        raise ValueError(
            f"{corpus.path}: most words hold spaces, {seen}; to label texts, give --text-column"
        )
    kind: type[Tagger | Classifier] = Tagger if of_words else Classifier
    return kind


def _example(corpus: Corpus) -> str:
    first = next(sentence for sentence in corpus if sentence.words)
    if first.labels is None:
        return f"{_shortened(repr(first.text or ' '.join(first.words)))} -> {first.label!r}"
    return _shortened(" ".join(f"{word}/{label}" for word, label in zip(first.words, first.labels)))


def _shortened(text: str) -> str:
    return text if len(text) <= 160 else text[:157] + "..."
