"""Finished models: from sentences to labels."""

from .classifier import Classifier
from .model import Model
from .tagger import Tagger

__all__ = ["Classifier", "Model", "Tagger"]
