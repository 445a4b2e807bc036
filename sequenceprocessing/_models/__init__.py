"""Finished models: from texts to labels, vectors and scores."""

import importlib
from typing import TYPE_CHECKING

__all__ = ["Classifier", "Embedder", "Labeller", "Model", "Reranker", "Tagger", "open_model"]

if TYPE_CHECKING:
    from .classifier import Classifier
    from .embedder import Embedder
    from .labeller import Labeller
    from .model import Model
    from .opening import open_model
    from .reranker import Reranker
    from .tagger import Tagger
else:

    def __getattr__(name: str) -> object:
        """Each class loads when it is first used, so an embedder does not wait for a tagger."""
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        if name in ("Labeller", "Model"):  # their `load` reads every kind that has been declared
            for kind in ("classifier", "embedder", "reranker", "tagger"):
                importlib.import_module(f".{kind}", __name__)
        return getattr(
            importlib.import_module(
                ".opening" if name == "open_model" else f".{name.lower()}", __name__
            ),
            name,
        )
