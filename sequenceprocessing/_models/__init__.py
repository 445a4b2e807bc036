"""Finished models: from texts to labels, vectors and scores.

Each of these uses only those before it: settings, data, network, the backbones (scratch and
pretrained), training, tasks, teaching, api.
"""

import importlib
from typing import TYPE_CHECKING

__all__ = [
    "Classifier",
    "Embedder",
    "Labeller",
    "Learner",
    "Regressor",
    "Reranker",
    "Tagger",
    "distil",
    "open_model",
    "suggest",
]

if TYPE_CHECKING:
    from .api.classifier import Classifier
    from .api.distil import distil
    from .api.embedder import Embedder
    from .api.labeller import Labeller
    from .api.learner import Learner
    from .api.loading import open_model
    from .api.regressor import Regressor
    from .api.reranker import Reranker
    from .api.suggest import suggest
    from .api.tagger import Tagger
else:

    def __getattr__(name: str) -> object:
        """Each class loads when it is first used, so an embedder does not wait for a tagger."""
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        module = "loading" if name == "open_model" else name.lower()
        return getattr(importlib.import_module(f".api.{module}", __name__), name)
