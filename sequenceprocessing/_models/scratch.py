"""The family of models that are trained from nothing but the user's corpus."""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Mapping, Sequence
from typing import Any

from .._training.optimizers import Adam
from . import encoders
from .classes import Task
from .family import Family
from .features import Vocabulary
from .heads import head_for
from .network import Network
from .parts import Fields, Recipe
from .settings import usual_rate


class Scratch(Family):
    def create(self, task: Task, items: Sequence[Any], earlier: Network | None) -> Network:
        known = earlier.featurizer if earlier else None
        vocabulary = Vocabulary.of(
            itertools.chain.from_iterable(items),
            hashed=self.settings.features == "all",
            earlier=known if isinstance(known, Vocabulary) else None,
        )
        return self._network(task, self._encoder(vocabulary))

    def restore(self, task: Task, fields: Fields, tensors: Mapping[str, Any]) -> Network:
        encoder = self._encoder(Vocabulary.from_fields(fields))
        held = sum(math.prod(tensor.shape) for tensor in tensors.values())
        if encoder.depth > len(tensors) or encoder.least_weights(len(task.classes)) > held:
            raise ValueError("its settings claim more weights than it holds")
        return self._network(task, encoder)

    def recipe(self, task: Task, examples: Sequence[Any]) -> Recipe:
        return Recipe(
            optimizer=functools.partial(Adam, betas=(0.9, 0.99), max_grad_norm=1.0, sparse=True),
            learning_rate=usual_rate(self.settings.encoder),
            epochs=10,
        )

    def _encoder(self, vocabulary: Vocabulary) -> encoders.WordEncoder:
        return encoders.BY_NAME[self.settings.encoder](self.settings, vocabulary)

    def _network(self, task: Task, encoder: encoders.WordEncoder) -> Network:
        head = head_for(task, encoder.dropout / 3)
        return Network(encoder.vocabulary, encoder, head, self.settings.seed)
