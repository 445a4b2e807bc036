"""A label for each word."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any, cast

from .._bridge.arrays import Array
from .._functions.neural.softmax import Softmax
from ..metrics import Scores, Span, is_bio, score, spans
from .decoding import marks_ends, opened
from .heads import WordLabels
from .inputs import as_sentences
from .labeller import Labeller
from .labels import Gold, as_labels, names_of
from .network import Batches, Network
from .settings import Settings
from .supervision import Labelled


def _tag(network: Network, batches: Batches) -> Iterator[tuple[list[int], Array]]:
    """Each sentence's labels, by number, and its scores."""
    decoder = cast(WordLabels, network.head).decoder
    for _, (scores, lengths) in batches:
        best = scores.argmax(1).tolist()
        start = 0
        for length in lengths.tolist():
            path = best[start : start + length]
            own = scores[start : start + length]
            yield decoder.mend(path, own) if decoder.bio else path, own
            start += length


class Tagger(Labeller):
    """Labels each word of a sentence. Threads may share one, and it can be pickled.

    tagger = Tagger().fit(read_corpus("train.conllu"))
    tagger.predict([["show", "me", "flights"]])
    """

    _kind = "tagger"
    _source = "labels"

    @property
    def has_spans(self) -> bool:
        """Whether the labels mark spans of words, as B-LOC and I-LOC do."""
        return cast(WordLabels, self._fitted().head).decoder.bio

    def _tagged(self, sentences: Any) -> Iterator[tuple[list[int], Array]]:
        network = self._fitted()
        return _tag(network, network.run(as_sentences(sentences), "scores", "lengths"))

    def predict(self, sentences: Any) -> list[list[Any]]:
        """A list of labels for each list of words. BIO-like labels are always well formed."""
        label = self.classes_.__getitem__
        return [list(map(label, path)) for path, _ in self._tagged(sentences)]

    def predict_proba(self, sentences: Any) -> list[Array]:
        """For each sentence, a (words, classes) array of probabilities."""
        return [Softmax()(scores) for _, scores in self._tagged(sentences)]

    def predict_with_confidence(self, sentences: Any) -> list[list[tuple[Any, float]]]:
        """What `predict` gives, with the probability of each label."""
        classes = self.classes_
        return [
            [(classes[label], float(row[label])) for label, row in zip(path, Softmax()(scores))]
            for path, scores in self._tagged(sentences)
        ]

    def predict_spans(self, sentences: Any) -> list[list[Span]]:
        """For each sentence, its spans as (label, start, end)."""
        if not self.has_spans:
            raise ValueError("spans need BIO-like labels, such as B-LOC; use predict")
        return [spans(labels) for labels in self.predict(sentences)]

    def _items(self, rows: Any, settings: Settings) -> list[Any]:
        return as_sentences(rows)

    def _gold(self, item: Any, given: Any, multi_label: bool) -> list[Any]:
        if given is None and item:
            raise ValueError("a tagger needs a label for each word")
        labels = as_labels([] if given is None else given, "labels")
        if len(labels) != len(item):
            raise ValueError(f"expected a label for each of {len(item)} words, got {len(labels)}")
        return labels

    def _teachable(self, data: Labelled) -> Labelled:
        data = data.select([i for i, words in enumerate(data.items) if words])
        labels = set(map(str, set().union(*data.gold)))
        if is_bio(labels) and not marks_ends(labels):
            return data._replace(gold=list(map(opened, data.gold)))
        return data

    def _scores(self, network: Network, examples: Sequence[Any], gold: Gold) -> Scores:
        head = cast(WordLabels, network.head)
        gold = names_of(gold)
        labels: set[str] = set().union(*gold)
        bio = head.decoder.bio or is_bio([*head.names, *labels])
        if bio and (strays := {label for label in labels if not is_bio([label, "B-x"])}):
            # A gold label that is no tag is a span of its own, which the tagger misses.
            gold = [[f"S-({label})" if label in strays else label for label in own] for own in gold]
        tagged = _tag(network, network.run_examples(examples, "scores", "lengths"))
        return score(gold, [[head.names[i] for i in path] for path, _ in tagged], bio=bio)
