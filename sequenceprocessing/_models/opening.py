"""Whatever model a name stands for."""

from __future__ import annotations

import os

from .._pretrained.checkpoint import read_checkpoint
from .._pretrained.config import TEXTS, TOKENS
from .classifier import Classifier
from .embedder import Embedder
from .model import Model
from .reranker import Reranker
from .tagger import Tagger


def open_model(name: str, precision: str = "float32", revision: str | None = None) -> Model:
    """A model's file; or a folder or a repository, as the model that its head calls for."""
    is_file = os.path.exists(name) or name.endswith(".safetensors")
    if is_file and not os.path.isdir(name):
        if revision is not None:
            raise ValueError(f"{name}: a revision applies to a repository, and this is a file")
        return Model.load(name, precision)
    with read_checkpoint(name, revision) as (description, _):
        config = description.config
        heads = [own.removeprefix(config.family.title) for own in config.architectures]
        gives_score = TEXTS in heads and config.gives_score
    if TOKENS in heads:
        return Tagger.from_pretrained(name, revision=revision, precision=precision)
    if gives_score:
        return Reranker(name, revision=revision, precision=precision)
    if TEXTS in heads or config.is_frozen_classifier:
        return Classifier.from_pretrained(name, revision=revision, precision=precision)
    return Embedder(name, revision=revision, precision=precision)
