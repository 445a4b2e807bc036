"""Finished models: from sentences to labels."""

from .classifier import Classifier
from .labeller import Labeller
from .model import Model
from .tagger import Tagger

__all__ = ["Classifier", "Labeller", "Model", "Tagger"]
