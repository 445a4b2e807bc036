"""The encoder of every family, on packed batches. Its parameters keep the checkpoint's names."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from .._bridge.arrays import Array
from .._functions.elementwise.activations import Dropout
from .._functions.neural.attention import Attention
from .._functions.neural.normalisation import LayerNorm
from .._functions.sequence.pooling import Pooling
from .._functions.sequence.positions import Positions
from .._functions.structure.rearrange import take
from .._ir.node import Node
from .config import ACTIVATIONS, Config
from .weights import Shapes, linear_shapes

WORDS = "embeddings.word_embeddings.weight"
POSITIONS = "embeddings.position_embeddings.weight"
TYPES = "embeddings.token_type_embeddings.weight"
EMBEDDING_NORM = "embeddings.LayerNorm"
DISTANCES = "encoder.relative_attention_bias.weight"
BUCKETS = 32
REACH = 91  # the distance at which MPNet's last bucket starts


def encoder_shapes(config: Config) -> Shapes:
    """Every tensor of the encoder, in the order of use."""
    width = config.width
    names = config.family.names

    def norm_shapes(name: str) -> Shapes:
        return {f"{name}.weight": (width,), f"{name}.bias": (width,)}

    shapes: Shapes = {WORDS: (config.words, width), POSITIONS: (config.positions, width)}
    if config.family.has_types:
        shapes[TYPES] = (config.types, width)
    shapes |= norm_shapes(EMBEDDING_NORM)
    if config.family.relative:
        shapes[DISTANCES] = (BUCKETS, config.heads)
    for number in range(config.layers):
        layer = f"{names.layer}.{number}."
        for name in (names.query, names.key, names.value, names.attended):
            shapes |= linear_shapes(layer + name, width, width)
        shapes |= norm_shapes(layer + names.attention_norm)
        shapes |= linear_shapes(layer + names.up, width, config.inner)
        shapes |= linear_shapes(layer + names.down, config.inner, width)
        shapes |= norm_shapes(layer + names.output_norm)
    return shapes


def distance_buckets() -> Array:
    """MPNet's bucket for each key - query from -REACH to REACH: exact up to 8, then logarithmic."""
    offsets = np.arange(-REACH, REACH + 1)
    distances = np.abs(offsets)
    far = 8 + np.floor(np.log2(np.maximum(distances, 8) ** 2 / 64)).astype(np.int64)
    buckets: Array = np.where(distances < 8, distances, far) + (offsets > 0) * (BUCKETS // 2)
    return buckets


class Transformer:
    """Builds the encoder from parameters with the names of `encoder_shapes`."""

    def __init__(
        self, config: Config, parameters: Mapping[str, Node], dropout: float | None = None
    ) -> None:
        self._config = config
        self._parameters = parameters
        self._dropout = config.dropout if dropout is None else dropout
        self._attention_dropout = config.attention_dropout if dropout is None else dropout

    def embed(self, ids: Node, lengths: Node, positions: Node | None, types: Node | None) -> Node:
        """By default, positions count from 0 in each sequence, and every token has type 0."""
        x = take(self._parameters[WORDS], ids)
        if positions is None:
            positions = Positions()(x, lengths)
        if self._config.family.has_types:
            table = self._parameters[TYPES]
            x = x + (table[0] if types is None else take(table, types))
        x = x + take(self._parameters[POSITIONS], positions)
        return self._dropped(self._norm(EMBEDDING_NORM, x))

    def layers(self, x: Node, lengths: Node, ones: Node | None = None) -> Node:
        """A vector for each token; or, given a 1 for each sequence, for its first token alone.

        The last layer then needs only the keys and values of the other tokens.
        """
        relative = self._config.family.relative
        bias = [take(self._parameters[DISTANCES], distance_buckets()).T] if relative else []
        last = self._config.layers - 1
        for number in range(last):
            x = self._layer(number, x, lengths, x, lengths, bias)
        if ones is None:
            return self._layer(last, x, lengths, x, lengths, bias)
        return self._layer(last, Pooling("first")(x, lengths), ones, x, lengths, bias)

    def _layer(
        self, number: int, x: Node, lengths: Node, seen: Node, seen_lengths: Node, bias: list[Node]
    ) -> Node:
        config = self._config
        names = config.family.names
        layer = f"{names.layer}.{number}."
        attention = Attention(config.heads, dropout=self._attention_dropout, relative=bool(bias))

        q = self._linear(layer + names.query, x)
        k = self._linear(layer + names.key, seen)
        v = self._linear(layer + names.value, seen)
        y = self._linear(layer + names.attended, attention(q, k, v, *bias, lengths, seen_lengths))
        x = self._norm(layer + names.attention_norm, x + self._dropped(y))

        y = ACTIVATIONS[config.activation]()(self._linear(layer + names.up, x))
        y = self._linear(layer + names.down, y)
        return self._norm(layer + names.output_norm, x + self._dropped(y))

    def _dropped(self, x: Node) -> Node:
        return Dropout(self._dropout)(x) if self._dropout else x

    def _linear(self, name: str, x: Node) -> Node:
        return x @ self._parameters[f"{name}.weight"].T + self._parameters[f"{name}.bias"]

    def _norm(self, name: str, x: Node) -> Node:
        weight = self._parameters[f"{name}.weight"]
        bias = self._parameters[f"{name}.bias"]
        return LayerNorm(self._config.epsilon)(x, weight, bias)
