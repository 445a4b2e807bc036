"""A label for each sentence."""

from __future__ import annotations

from typing import Any

import numpy as np

from .._bridge.arrays import Array
from .._functions.neural.softmax import Softmax
from .._text.sentences import as_strings
from ..metrics import Scores, score
from .model import Model, Words, as_sentences, batches
from .network import Network


def _classify(network: Network, sentences: Words) -> tuple[list[str], Array]:
    """Each sentence's label, and its probabilities."""
    scores = np.concatenate([network.scores(batch) for batch in batches(sentences) or [[]]])
    return [network.classes[label] for label in scores.argmax(1).tolist()], Softmax().calculate(
        scores
    )


class Classifier(Model):
    """Labels whole sentences, by max-pooling the encoder's output. It is used like a Tagger."""

    _kind, _pooled = "classifier", True

    def predict(self, sentences: Any) -> list[str]:
        """A label for each list of words."""
        return _classify(self._fitted(), as_sentences(sentences))[0]

    def predict_proba(self, sentences: Any) -> Array:
        """A (sentences, classes) array of probabilities."""
        return _classify(self._fitted(), as_sentences(sentences))[1]

    def predict_with_confidence(self, sentences: Any) -> list[tuple[str, float]]:
        """What `predict` gives, with the probability of each label."""
        labels, probabilities = _classify(self._fitted(), as_sentences(sentences))
        return list(zip(labels, probabilities.max(1).tolist()))

    def _gold(self, words: list[str], given: Any) -> list[str]:
        if given is None:
            raise ValueError("a classifier needs a label for each sentence")
        return as_strings([given], "the label")

    def _evaluate(self, network: Network, sentences: Words, gold: Words) -> Scores:
        return score(gold, ([label] for label in _classify(network, sentences)[0]), bio=False)
