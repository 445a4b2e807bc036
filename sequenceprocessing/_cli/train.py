"""`sequenceprocessing train`."""

from __future__ import annotations

import argparse
import os
import time
from typing import Any

import sequenceprocessing as sp

from .._files import container
from .._models import Labeller
from .._models.settings import ENCODERS
from .common import read, report

MODEL_OPTIONS: dict[str, dict[str, Any]] = {
    "encoder": {"choices": ENCODERS},
    **{
        name: {"type": int}
        for name in (
            "seed",
            "embedding_dim",
            "hidden_size",
            "num_layers",
            "num_heads",
            "dim_feedforward",
        )
    },
    "dropout": {"type": float},
    "learning_rate": {"type": float},
    "features": {"choices": ("all", "word")},
    "positions": {"choices": ("rotary", "sinusoidal")},
}


def _new_model(corpus: sp.Corpus, arguments: argparse.Namespace) -> Labeller:
    settings = {
        name: getattr(arguments, name)
        for name in MODEL_OPTIONS
        if getattr(arguments, name) is not None
    }
    if arguments.resume:
        if settings:
            raise ValueError(
                f"--resume keeps the model's settings, so it cannot take {', '.join(settings)}"
            )
        return Labeller.load(arguments.resume)
    if 2 * sum(" " in word for s in corpus for word in s.words) > sum(map(len, corpus)):
        raise ValueError(
            f"{corpus.path}: most words hold spaces; "
            "to label whole sentences, use the <S> LABEL format"
        )
    if any(sentence.labels for sentence in corpus):
        return sp.Tagger(**settings)
    if any(sentence.label for sentence in corpus):
        return sp.Classifier(**settings)
    raise ValueError(f"{corpus.path}: no labels, reading it as {corpus.format}; try --format")


def run(arguments: argparse.Namespace) -> None:
    """Train a tagger, or a classifier if the corpus has one label a sentence."""
    container.check_writable(arguments.output)
    for path in (arguments.train, arguments.dev):
        if path and os.path.realpath(path) == os.path.realpath(arguments.output):
            raise ValueError(f"{arguments.output}: the model would overwrite this corpus")
    corpus, dev = (
        read(arguments.train, arguments),
        arguments.dev and read(arguments.dev, arguments),
    )
    model, start = _new_model(corpus, arguments), time.perf_counter()
    model.fit(
        corpus, dev=dev, epochs=arguments.epochs, batch_size=arguments.batch_size, warm_start=True
    )
    model.save(arguments.output)
    facts = {
        "model": arguments.output,
        "kind": model._kind,
        "sentences": len(corpus),
        "labels": len(model.classes_),
        "seconds": round(time.perf_counter() - start, 1),
        "dev_score": round(max(epoch.dev_score or 0 for epoch in model.history_), 4)
        if dev
        else None,
    }
    report(facts, arguments.json)
