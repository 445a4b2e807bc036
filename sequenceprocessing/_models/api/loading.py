"""Whatever model a name stands for."""

from __future__ import annotations

import os
from collections.abc import Collection
from typing import Any

from ..._checkpoints.checkpoint import read_checkpoint
from ..._checkpoints.config import TEXTS, TOKENS
from ..tasks.ranking import Ranking
from ..tasks.regression import Regression
from .classifier import Classifier
from .embedder import Embedder
from .model import load_one_of
from .regressor import Regressor
from .reranker import Reranker
from .tagger import Tagger


def open_model(
    name: str,
    precision: str = "float32",
    revision: str | None = None,
    outside: str | None = None,
    max_length: int | None = None,
    kinds: Collection[str] = (),
) -> Any:
    """A model's file; or a folder or a repository, as the model that its head calls for.

    A head that gives one number suits a reranker and a regressor, between which `kinds` may choose.
    """
    is_file = os.path.exists(name) or name.endswith(".safetensors")
    if is_file and not os.path.isdir(name):
        if revision is not None:
            raise ValueError(f"{name}: a revision applies to a repository, and this is a file")
        if outside is not None:
            raise ValueError(f"{name}: outside applies to a checkpoint, and this file has its own")
        classes = [Classifier, Embedder, Regressor, Reranker, Tagger]
        return load_one_of(classes, name, precision, max_length)
    with read_checkpoint(name, revision) as (description, _):
        config = description.architecture.config
        heads = [own.removeprefix(description.architecture.title) for own in config.classes]
        is_of_texts = TEXTS in heads or config.is_frozen_classifier
        gives_score = is_of_texts and config.problem == "regression"
    options: Any = {"revision": revision, "precision": precision, "max_length": max_length}
    if TOKENS in heads:
        return Tagger.from_pretrained(name, outside=outside, **options)
    if gives_score:
        may_regress, may_rank = Regression.kind in kinds, Ranking.kind in kinds
        regresses = may_regress if may_regress != may_rank else config.given.get("problem_type")
        return (
            Regressor.from_pretrained(name, **options) if regresses else Reranker(name, **options)
        )
    if is_of_texts:
        return Classifier.from_pretrained(name, **options)
    return Embedder(name, **options)
