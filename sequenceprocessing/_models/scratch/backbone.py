"""Chooses the parts of a model from scratch, and how to train them."""

from __future__ import annotations

import contextlib
import functools
import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Callable, ClassVar

from ..._optimizers.optimizers import AdamW
from ..._text.sentences import Pair
from ..._text.words import have_features
from ..network.network import Network
from ..network.parts import Backbone, Fields, Form, Head, Recipe, Trunk
from ..settings import Settings
from . import encoders
from .characters import Characters
from .extractors import Extractor, Extractors
from .ngrams import Ngrams
from .pairs import compared
from .subword_vectors import SubwordVectors
from .vocabulary import Vocabulary
from .word_features import WordFeatures
from .word_vectors import WordVectors


def epochs_for(examples: int) -> int:
    """The steps grow as the root of the data: 56 epochs of 800 sentences, or 14 of 12,800."""
    return min(max(round(1600 / math.sqrt(examples)), 5), 60)


def decay_for(examples: int) -> float:
    """Weight decay acts at each step, so a large corpus gets less of it."""
    return 0.1 * min(1, 20_000 / examples)


class Scratch(Backbone):
    """`make` gives the extractor of a class. `tensors` are those of a file, to check its claims."""

    reads_text = False
    given: ClassVar[Sequence[Extractor]] = ()

    def __init__(
        self,
        settings: Settings,
        make: Callable[[type[Extractor]], Any],
        has_features: bool,
        tensors: Mapping[str, Any] | None = None,
    ) -> None:
        self.settings = settings
        self._make = make
        self._has_features = has_features
        self._tensors = tensors

    @classmethod
    def knowing(cls, *given: Extractor) -> type[Scratch]:
        """One that creates its trunks as if an earlier model had these."""
        return type(cls.__name__, (cls,), {"given": given})

    @classmethod
    @contextlib.contextmanager
    def create(
        cls, settings: Settings, items: Sequence[Any], earlier: Network | None
    ) -> Iterator[Scratch]:
        featurizer = earlier and earlier.featurizer
        featurizer = getattr(featurizer, "of_side", featurizer)
        if items and isinstance(items[0], Pair):
            items = list(itertools.chain.from_iterable(items))
        extractors = [*cls.given, *getattr(featurizer, "extractors", [featurizer])]
        known = {type(own): own for own in extractors}
        words = list(itertools.chain.from_iterable(items))
        has_features = WordFeatures in known or have_features(words)
        if has_features and settings.encoder == "bag":
            raise ValueError("corpus: a bag takes words with no features")
        if has_features and earlier and WordFeatures not in known:
            raise ValueError("warm_start: the present weights are for words with no features")
        yield cls(
            settings, lambda kind: kind.of(items, words, settings, known.get(kind)), has_features
        )

    @classmethod
    def restore(cls, settings: Settings, fields: Fields, tensors: Mapping[str, Any]) -> Scratch:
        has_features = bool(fields.get("word_features"))
        return cls(settings, lambda kind: kind.from_fields(fields, settings), has_features, tensors)

    def for_words(self, classes: int, others: int) -> Trunk:
        return self._without_bag(classes, others, None)

    def for_texts(self, classes: int, exclusive: bool, form: Form) -> Trunk:
        trunk = self._pooled(classes)
        return compared(trunk) if form is Form.PAIRS else trunk

    def _pooled(self, classes: int) -> Trunk:
        settings = self.settings
        is_bag = settings.encoder == "bag"
        usual = is_bag or settings.features == "characters"
        if not (usual if settings.ngrams is None else settings.ngrams):
            return self._without_bag(classes, 0, "max")
        bag = self._make(Ngrams)
        words = self._beside_bag() if is_bag else self._word_encoder()
        self._check_claims(words, classes, bag.least_weights() + bag.width * classes)
        featurizer = Extractors(*(words.extractors if words else []), bag)
        head = self._head("first")._replace(bag_width=bag.width if words else 0)
        recipe = functools.partial(self.recipe, has_bag=True)
        return Trunk(featurizer, encoders.BagEncoder(bag, words), head, recipe)

    def _without_bag(self, classes: int, others: int, pooling: str | None) -> Trunk:
        words = self._word_encoder()
        self._check_claims(words, classes, others)
        featurizer = Extractors(*words.extractors) if words.embeddings else words.vocabulary
        return Trunk(featurizer, words, self._head(pooling), self.recipe)

    def _head(self, pooling: str | None) -> Head:
        return Head((self.settings.dropout or 0) / 3, pooling=pooling)

    def _beside_bag(self) -> encoders.Phrases | None:
        if self.settings.subword_vectors is None:
            return None
        return encoders.Phrases(self.settings, self._make(SubwordVectors))

    def _word_encoder(self) -> encoders.WordEncoder:
        settings = self.settings
        wanted: dict[type[Extractor], bool] = {
            Characters: settings.features == "characters",
            WordVectors: settings.word_vectors is not None,
            WordFeatures: self._has_features,
            SubwordVectors: settings.subword_vectors is not None,
        }
        embeddings = [self._make(kind) for kind in wanted if wanted[kind]]
        return encoders.BY_NAME[settings.encoder](settings, self._make(Vocabulary), embeddings)

    def _check_claims(self, words: encoders.OfWords | None, classes: int, others: int) -> None:
        if self._tensors is not None:
            claimed = others + (words.least_weights(classes) if words else 0)
            held = sum(math.prod(tensor.shape) for tensor in self._tensors.values())
            if claimed > held or (words and words.depth > len(self._tensors)):
                raise ValueError("its settings claim more weights than it holds")

    def recipe(self, examples: int, has_bag: bool = False) -> Recipe:
        settings = self.settings
        spelled = settings.features == "characters"
        return Recipe(
            optimizer=functools.partial(
                AdamW,
                betas=(0.9, 0.99),
                weight_decay=decay_for(examples) if spelled and settings.encoder != "bag" else 0,
                max_grad_norm=1.0,
                sparse=True,
            ),
            learning_rate=settings.suited()["learning_rate"],
            epochs=epochs_for(examples) if spelled or has_bag else 10,
            precision="bfloat16" if spelled and settings.encoder != "bag" else "float32",
        )
