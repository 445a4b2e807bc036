"""A label for each word."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from .._bridge.arrays import Array
from .._functions.neural.softmax import Softmax
from .._text.sentences import as_strings
from ..metrics import Scores, Span, is_bio, score, spans
from .decoding import marks_ends, opened
from .model import Model, Words, as_sentences, batches
from .network import Network


def _tag(
    network: Network, sentences: Words, mend: bool = True
) -> Iterator[tuple[list[int], Array]]:
    """Each sentence's labels, by number, and its scores."""
    decoder = network.decoder
    for batch in batches(sentences):
        scores = network.scores(batch)
        best, start = scores.argmax(1).tolist(), 0
        for words in batch:
            end = start + len(words)
            path, own = best[start:end], scores[start:end]
            yield decoder.mend(path, own) if mend and decoder.bio else path, own
            start = end


def _labels(network: Network, sentences: Words) -> Words:
    name = network.classes.__getitem__
    return [list(map(name, path)) for path, _ in _tag(network, sentences)]


class Tagger(Model):
    """Labels each word of a sentence. Threads may share one, and it can be pickled.

    tagger = Tagger().fit(read_corpus("train.conllu"))
    tagger.predict([["show", "me", "flights"]])
    """

    _kind, _pooled = "tagger", False

    def predict(self, sentences: Any) -> list[list[str]]:
        """A list of labels for each list of words. BIO-like labels are always well formed."""
        return _labels(self._fitted(), as_sentences(sentences))

    def predict_proba(self, sentences: Any) -> list[Array]:
        """For each sentence, a (words, classes) array of probabilities."""
        softmax = Softmax()
        return [
            softmax(scores)
            for _, scores in _tag(self._fitted(), as_sentences(sentences), mend=False)
        ]

    def predict_with_confidence(self, sentences: Any) -> list[list[tuple[str, float]]]:
        """What `predict` gives, with the probability of each label."""
        network, softmax = self._fitted(), Softmax()
        return [
            [
                (network.classes[label], float(row[label]))
                for label, row in zip(path, softmax(scores))
            ]
            for path, scores in _tag(network, as_sentences(sentences))
        ]

    def predict_spans(self, sentences: Any) -> list[list[Span]]:
        """For each sentence, its spans as (label, start, end)."""
        if not self._fitted().decoder.bio:
            raise ValueError("spans need BIO-like labels, such as B-LOC; use predict")
        return [spans(labels) for labels in self.predict(sentences)]

    def _gold(self, words: list[str], given: Any) -> list[str]:
        if given is None and words:
            raise ValueError("a tagger needs a label for each word")
        labels = as_strings([] if given is None else given, "labels")
        if len(labels) != len(words):
            raise ValueError(f"expected a label for each of {len(words)} words, got {len(labels)}")
        return labels

    def _teachable(self, gold: Words) -> Words:
        labels: set[str] = set().union(*gold)
        return [opened(own) for own in gold] if is_bio(labels) and not marks_ends(labels) else gold

    def _evaluate(self, network: Network, sentences: Words, gold: Words) -> Scores:
        labels: set[str] = set().union(*gold)
        bio = network.decoder.bio or is_bio([*network.classes, *labels])
        if bio and (strays := {label for label in labels if not is_bio([label, "B-x"])}):
            # A gold label that is no tag is a span of its own, which the tagger misses.
            gold = [[f"S-({label})" if label in strays else label for label in own] for own in gold]
        return score(gold, _labels(network, sentences), bio=bio)
