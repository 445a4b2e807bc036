"""`sequenceprocessing train`."""

from __future__ import annotations

import argparse
import os
import sys
import time
from collections.abc import Iterable
from typing import Any

from .._files.container import PRECISIONS
from .._models import Classifier, Embedder, Labeller, Regressor, Reranker, Tagger
from .._models.settings import TABLE
from .._runtime.program import GRADIENT_PRECISIONS
from .._text.roles import SCORE_NAMES
from .._text.sentences import Corpus, Sentence
from .features import Columns, feature_columns
from .inputs import PIPE, add_layout, corpus_at, labelled_part, model_of, warn_of_unlabelled
from .output import add_json, check_output, complain, report

# Of the rest, two are arguments of `fit`, and the precision here is that of the file.
SETTINGS = [name for name in TABLE if name not in ("epochs", "batch_size", "precision")]
_OF_ONE_RUN = ("class_weight", "patience", "frozen_layers")  # which a resumed model may change
_OF_OPENING = ("revision", "max_length")
_OF_TUNING = ("seed", "learning_rate", "patience", "frozen_layers")
LEARNT: dict[str, Any] = {"tagger": Tagger, "classifier": Classifier, "regressor": Regressor}
TUNED: dict[str, Any] = {"embedder": Embedder, "reranker": Reranker}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("train", metavar="TRAIN", help="a labelled corpus, or - for standard input")
    parser.add_argument("--output", "-o", metavar="MODEL", required=True)
    parser.add_argument(
        "--task",
        choices=[*LEARNT, *TUNED],
        help="by default a tagger or a classifier, by the labels",
    )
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
    parser.add_argument("--query-prompt", help="an embedder's, before each first text")
    parser.add_argument("--document-prompt", help="an embedder's, before the others")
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
    """Train a tagger, a classifier or a regressor, or tune an embedder or a reranker."""
    corpora = [arguments.train, arguments.dev, arguments.word_vectors]
    check_output(arguments.output, "the model", [*corpora, arguments.checkpoint])
    if arguments.checkpoint:
        check_output(arguments.checkpoint, "the checkpoint", [*corpora, arguments.resume])
    settings = {name: value for name in SETTINGS if (value := getattr(arguments, name)) is not None}
    model = _resumed(arguments, settings) if arguments.resume else None
    task = model.kind if model else arguments.task
    features = feature_columns(arguments, getattr(model, "feature_columns_", ()))
    pairs = LEARNT.get(task) is not Tagger and getattr(model, "reads_pairs_", True)
    corpus = corpus_at(arguments.train, arguments, getattr(model, "column_", None), features, pairs)
    dev = _dev(arguments, corpus, features)
    unlabelled: list[Sentence] = []
    if task in TUNED:
        model, options = _to_tune(model, TUNED[task], settings, arguments)
    else:
        _refuse(_prompts(arguments), "only an embedder has prompts")
        model = model or (LEARNT[task] if task else _kind_for(corpus, arguments))(**settings)
        corpus, unlabelled = labelled_part(corpus)
        options = {"warm_start": True, **_learning_from(unlabelled, corpus, model)}
        if isinstance(dev, Corpus):
            dev, unscored = labelled_part(dev)
            warn_of_unlabelled(dev, unscored)

    understood = {"layout": corpus.layout, "example": _example(corpus)}
    if sys.stderr.isatty():  # while there is still time to stop a run on a misread file
        print(*(f"{name}: {fact}" for name, fact in understood.items()), sep="\n", file=sys.stderr)
    start = time.perf_counter()
    model.fit(
        corpus,
        dev=dev,
        epochs=arguments.epochs,
        batch_size=arguments.batch_size,
        checkpoint=arguments.checkpoint,
        precision=arguments.training_precision,
        **options,
    )
    model.feature_columns_ = features
    model.save(arguments.output, arguments.precision)
    facts = {
        "model": arguments.output,
        "kind": model.kind,
        **understood,
        "sentences": len(corpus),
        **({"unlabelled": len(unlabelled)} if unlabelled else {}),
        "labels": len(model.classes_) if isinstance(model, Labeller) else None,
        "epochs": len(model.history_),
        "seconds": round(time.perf_counter() - start, 1),
        "dev_score": None if dev is None else round(max(e.dev_score for e in model.history_), 4),
    }
    report(facts, arguments.json)


def _refuse(names: Iterable[str], reason: str) -> None:
    if listed := ", ".join(names):
        raise ValueError(f"{reason}, so it cannot take {listed}")


def _learning_from(unlabelled: list[Sentence], corpus: Corpus, model: Any) -> dict[str, Any]:
    has_one = isinstance(model, Classifier) and not any(type(own.label) is list for own in corpus)
    if unlabelled and has_one and model.freeze:
        return {"unlabelled": unlabelled}
    advice = ", though --pretrained NAME --freeze would learn from them"
    warn_of_unlabelled(corpus, unlabelled, advice if has_one else "")
    return {}


def _resumed(arguments: argparse.Namespace, settings: dict[str, Any]) -> Any:
    opening = {name: settings.get(name) for name in _OF_OPENING}
    model = model_of(arguments.resume, [arguments.task] if arguments.task else (), **opening)
    may_change = (*(_OF_TUNING if model.kind in TUNED else _OF_ONE_RUN), *_OF_OPENING)
    _refuse(
        (own for own in settings if own not in may_change), "--resume keeps the model's settings"
    )
    if model.kind in TUNED:
        return model
    # Patience is of no use to a run with no dev data, so it is not inherited.
    changed = {"patience": None, **{key: settings[key] for key in _OF_ONE_RUN if key in settings}}
    return model.set_params(**changed)


def _prompts(arguments: argparse.Namespace) -> dict[str, str]:
    given = {"query": arguments.query_prompt, "document": arguments.document_prompt}
    return {role: prompt for role, prompt in given.items() if prompt is not None}


def _to_tune(
    model: Any, kind: Any, settings: dict[str, Any], arguments: argparse.Namespace
) -> tuple[Any, dict[str, Any]]:
    """An embedder or a reranker, and the settings that its `fit` takes."""
    known = ("pretrained", *_OF_OPENING, *_OF_TUNING)
    _refuse((name for name in settings if name not in known), "it tunes a checkpoint as it is")
    if model is None and "pretrained" not in settings:
        raise ValueError(f"--task {arguments.task} needs the checkpoint to tune: --pretrained NAME")
    model = model or kind(settings["pretrained"], **{own: settings.get(own) for own in _OF_OPENING})
    options = {name: settings[name] for name in _OF_TUNING if name in settings}
    return model, {**options, "prompts": _prompts(arguments)}


def _dev(arguments: argparse.Namespace, corpus: Corpus, features: Columns) -> Corpus | float | None:
    given = arguments.dev
    if not given:
        return None
    if given != PIPE and not os.path.exists(given) and given.replace(".", "", 1).isdecimal():
        return float(given)
    return corpus_at(given, arguments, corpus.column, features, any(own.pair for own in corpus))


def _kind_for(corpus: Corpus, arguments: argparse.Namespace) -> type[Tagger | Classifier]:
    """Refuses what would train, but could only be nonsense."""
    seen = f"reading it as {corpus.layout}"
    of_words = [label for sentence in corpus for label in sentence.labels or ()]
    of_texts = [str(sentence.label) for sentence in corpus if sentence.label is not None]
    labels = of_words or of_texts
    if not labels:
        advice = "--task embedder" if any(own.pair for own in corpus) else "--format or --column"
        raise ValueError(f"{corpus.path}: no labels, {seen}; try {advice}")
    chosen = arguments.column is not None or corpus.format == "starlang"
    if not chosen and len(labels) >= 20 and len(set(labels)) > 0.9 * len(labels):
        raise ValueError(
            f"{corpus.path}: nearly every label is different, as {labels[0]!r:.40} is, {seen}; "
            "give --column if they are the labels, or --task regressor if they are scores"
        )
    is_named = str(corpus.column).lower() in SCORE_NAMES
    if is_named and of_texts and all(map(str.isdecimal, of_texts)):
        advice = "--task regressor learns them as numbers, and --task classifier as classes"
        complain(
            "warning", f"{corpus.path}: each of {corpus.column!r} is taken as a class; {advice}"
        )
    if of_words and 2 * sum(" " in word for s in corpus for word in s.words) > len(of_words):
        raise ValueError(
            f"{corpus.path}: most words hold spaces, {seen}; to label texts, give --text-column"
        )
    kind: type[Tagger | Classifier] = Tagger if of_words else Classifier
    return kind


def _example(corpus: Corpus) -> str:
    first = next((sentence for sentence in corpus if sentence.words), Sentence([]))
    if first.labels is None:
        texts = (
            (*first.pair, *first.negatives) if first.pair else first.text or " ".join(first.words)
        )
        return _shortened(repr(texts)) + ("" if first.label is None else f" -> {first.label!r}")
    return _shortened(" ".join(f"{word}/{label}" for word, label in zip(first.words, first.labels)))


def _shortened(text: str) -> str:
    return text if len(text) <= 160 else text[:157] + "..."
