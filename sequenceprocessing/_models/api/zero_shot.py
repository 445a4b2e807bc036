"""Chooses how a model is to judge labels that it knows only by name."""

from __future__ import annotations

from typing import Any

from ..._feedback import progress_bar, warn
from ..data.labels import classes_of
from ..network.network import Network
from ..network.parts import Form
from ..settings import Settings, as_name
from ..tasks.classification import Classification
from ..teaching.entailment import entailing
from ..teaching.names import OverVectors, described, head_of, learn_centres, vectors_of
from ..teaching.pool import read_pool
from .classifier import Classifier
from .embedder import Embedder
from .loading import open_model
from .model import Model
from .tagger import Tagger

HYPOTHESIS = "This example is {}."  # as in transformers
LEAST_OF_LABEL = 2  # unlabelled texts


def _opened(name: Any) -> Embedder | Classifier:
    model = name
    if not isinstance(name, Model):
        model = open_model(as_name(name, "name"))
        if isinstance(model, Tagger):
            model = Embedder(name)
    if not isinstance(model, (Embedder, Classifier)):
        kind = TypeError if model is name else ValueError
        raise kind(
            "zero_shot: expected an embedder, or a classifier with a label for entailment, "
            f"got a {model.kind}"
        )
    return model


def zero_shot(
    name: Any, labels: Any, unlabelled: Any, template: str | None, multi_label: bool
) -> Network:
    model = _opened(name)
    lender = model._fitted()
    by_vectors = isinstance(model, Embedder)
    usual = "{}" if by_vectors else HYPOTHESIS
    texts = described(labels, usual if template is None else template, in_words=by_vectors)
    classes_of([list(texts)])  # which refuses a mixture of types
    if len(texts) < 2 - multi_label:
        raise ValueError(
            f"labels: expected at least two, or one with multi_label, got {len(texts)}"
        )
    fields = {"classes": list(texts), "multi_label": multi_label, "form": Form.TEXTS.value}
    if not by_vectors:
        if unlabelled is not None:
            raise ValueError("unlabelled: entailment learns nothing from them; name an embedder")
        return entailing(lender, fields, list(texts.values()))

    own = lender.task.settings
    kept = {key: getattr(own, key) for key in ("pretrained", "revision", "precision", "max_length")}
    task = Classification(Settings(freeze=True, **kept))
    task.restore(fields)
    pool = [] if unlabelled is None else read_pool(task, unlabelled)
    centres = vectors_of(lender, list(texts.values()), "labels")
    if len(pool) >= LEAST_OF_LABEL * len(texts):
        with progress_bar(True, len(pool), unit="text", desc="encoding") as bar:
            centres = learn_centres(task, centres, vectors_of(lender, pool, "unlabelled", bar))
    elif pool:
        warn(f"unlabelled: left out, as {len(pool)} texts are too few for {len(texts)} labels")
    return OverVectors(lender, task, *head_of(lender, centres))
