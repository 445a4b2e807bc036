"""Whatever model a name stands for."""

from __future__ import annotations

import os
from typing import Any

from ..._checkpoints.checkpoint import read_checkpoint
from ..._checkpoints.config import TEXTS, TOKENS
from .classifier import Classifier
from .embedder import Embedder
from .model import load_one_of
from .reranker import Reranker
from .tagger import Tagger


def open_model(
    name: str, precision: str = "float32", revision: str | None = None, outside: str | None = None
) -> Any:
    """A model's file; or a folder or a repository, as the model that its head calls for."""
    is_file = os.path.exists(name) or name.endswith(".safetensors")
    if is_file and not os.path.isdir(name):
        if revision is not None:
            raise ValueError(f"{name}: a revision applies to a repository, and this is a file")
        if outside is not None:
            raise ValueError(f"{name}: outside applies to a checkpoint, and this file has its own")
        return load_one_of([Classifier, Embedder, Reranker, Tagger], name, precision)
    with read_checkpoint(name, revision) as (description, _):
        config = description.architecture.config
        heads = [own.removeprefix(description.architecture.title) for own in config.classes]
        gives_score = TEXTS in heads and config.problem == "regression"
    if TOKENS in heads:
        return Tagger.from_pretrained(name, revision=revision, precision=precision, outside=outside)
    if gives_score:
        return Reranker(name, revision=revision, precision=precision)
    if TEXTS in heads or config.is_frozen_classifier:
        return Classifier.from_pretrained(name, revision=revision, precision=precision)
    return Embedder(name, revision=revision, precision=precision)
