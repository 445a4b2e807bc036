"""The family of models that are trained from nothing but the user's corpus."""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Mapping, Sequence
from typing import Any, TypeVar

from .._optimizers.optimizers import AdamW
from . import encoders
from .classes import Task
from .family import Family
from .features import Vocabulary
from .heads import head_for
from .network import Network
from .ngrams import Ngrams
from .parts import Fields, Recipe
from .settings import half
from .sources import Readers, Source
from .spelling import Spelling
from .word_features import WordFeatures, have_features
from .word_vectors import WordVectors

T = TypeVar("T")


def epochs_for(examples: int) -> int:
    """The steps grow as the root of the data: 56 epochs of 800 sentences, or 14 of 12,800."""
    return min(max(round(1600 / math.sqrt(examples)), 5), 60)


def decay_for(examples: int) -> float:
    """Weight decay acts at each step, so a large corpus gets less of it."""
    return 0.1 * min(1, 20_000 / examples)


def _part(network: Network | None, kind: type[T]) -> T | None:
    featurizer = network.featurizer if network else None
    parts = featurizer.readers if isinstance(featurizer, Readers) else (featurizer,)
    return next((part for part in parts if isinstance(part, kind)), None)


class Scratch(Family):
    @property
    def reads_features(self) -> bool:
        return self.settings.encoder != "bag"

    def create(self, task: Task, items: Sequence[Any], earlier: Network | None) -> Network:
        settings = self.settings
        bag = None
        if self._has_bag(task):
            bag = Ngrams.of(items, settings, _part(earlier, Ngrams))
        if settings.encoder == "bag":
            return self._network(task, None, bag)

        words = list(itertools.chain.from_iterable(items))
        vocabulary = Vocabulary.of(words, settings.features, _part(earlier, Vocabulary))
        return self._network(task, self._encoder(vocabulary, self._sources(words, earlier)), bag)

    def _sources(self, words: Sequence[str], earlier: Network | None) -> list[Source]:
        settings = self.settings
        sources: list[Source] = []
        if settings.features == "characters":
            sources.append(Spelling.of(words, settings, _part(earlier, Spelling)))
        if settings.word_vectors is not None:
            known = _part(earlier, WordVectors)
            width = half(settings.embedding_dim)
            sources.append(known or WordVectors.read(settings.word_vectors, words, width))
        features = _part(earlier, WordFeatures)
        if features or have_features(words):
            if earlier and not features:
                raise ValueError("warm_start: the present weights are for words with no features")
            sources.append(WordFeatures.of(words, features))
        return sources

    def _restored_sources(self, fields: Fields) -> list[Source]:
        settings = self.settings
        sources: list[Source] = []
        if settings.features == "characters":
            sources.append(Spelling.from_fields(fields, settings))
        if settings.word_vectors is not None:
            sources.append(WordVectors.from_fields(fields, half(settings.embedding_dim)))
        if fields.get("word_features"):
            sources.append(WordFeatures.from_fields(fields))
        return sources

    def restore(self, task: Task, fields: Fields, tensors: Mapping[str, Any]) -> Network:
        settings = self.settings
        encoder = None
        bag = None
        claimed = len(task.classes) ** 2 if task.crf else 0
        if self._has_bag(task):
            bag = Ngrams.from_fields(fields, settings)
            claimed += bag.least_weights() + bag.width * len(task.classes)
        if settings.encoder != "bag":
            encoder = self._encoder(Vocabulary.from_fields(fields), self._restored_sources(fields))
            claimed += encoder.least_weights(len(task.classes))
        held = sum(math.prod(tensor.shape) for tensor in tensors.values())
        if claimed > held or (encoder and encoder.depth > len(tensors)):
            raise ValueError("its settings claim more weights than it holds")
        return self._network(task, encoder, bag)

    def recipe(self, task: Task, examples: Sequence[Any]) -> Recipe:
        settings = self.settings
        adapts = settings.features == "characters" or self._has_bag(task)
        decays = settings.features == "characters" and settings.encoder != "bag"
        return Recipe(
            optimizer=functools.partial(
                AdamW,
                betas=(0.9, 0.99),
                weight_decay=decay_for(len(examples)) if decays else 0,
                max_grad_norm=1.0,
                sparse=True,
            ),
            learning_rate=settings.suited()["learning_rate"],
            epochs=epochs_for(len(examples)) if adapts else 10,
        )

    def _has_bag(self, task: Task) -> bool:
        settings = self.settings
        if settings.ngrams is not None:
            return settings.ngrams
        usual = task.kind == "classifier" and settings.features == "characters"
        return usual or settings.encoder == "bag"

    def _encoder(self, vocabulary: Vocabulary, sources: list[Source]) -> encoders.WordEncoder:
        return encoders.BY_NAME[self.settings.encoder](self.settings, vocabulary, sources)

    def _network(
        self, task: Task, words: encoders.WordEncoder | None, bag: Ngrams | None
    ) -> Network:
        seed = self.settings.seed
        dropout = (self.settings.dropout or 0) / 3
        readers = [words.vocabulary, *words.sources] if words else []
        if bag is not None:
            head = head_for(task, dropout, pooling="first", bag_width=bag.width if words else 0)
            return Network(Readers(*readers, bag), encoders.BagEncoder(bag, words), head, seed)
        assert words is not None
        featurizer = Readers(*readers) if words.sources else words.vocabulary
        return Network(featurizer, words, head_for(task, dropout), seed)
