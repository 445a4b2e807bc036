"""What a model is made of.

    items -> Featurizer -> examples -> Encoder -> vectors -> Head -> a loss, or answers

An item is what gets an answer: a sentence's words, a text, or a pair of texts. An example is an
item as its featurizer holds it, and its `len` is its cost in tokens. No part keeps a node, so one
part can be built into several graphs.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping, Sequence
from typing import Any, Callable, NamedTuple

import numpy as np

from .._bridge.arrays import Array
from .._ir.node import Node
from .._optimizers.optimizers import Optimizer
from .._runtime.graph import Graph

Fields = dict[str, Any]  # JSON, for a model's file
Targets = Mapping[str, Sequence[Array]]  # for each input of a loss, the rows of each example


class Part:
    def fields(self) -> Fields:
        """What a file must hold, beside the settings and the weights, to make this part again."""
        return {}


class Featurizer(Part, ABC):
    @abstractmethod
    def encode(self, items: Sequence[Any]) -> list[Any]:
        """An example for each item."""

    @abstractmethod
    def collate(
        self, examples: Sequence[Any], rng: np.random.Generator | None = None
    ) -> dict[str, Array]:
        """The encoder's inputs for a batch, which may be empty. Training gives `rng`, for noise."""

    def featurize(self, items: Sequence[Any]) -> dict[str, Array]:
        """Both steps at once, for which a featurizer may have a quicker way."""
        return self.collate(self.encode(items))


class Encoder(Part, ABC):
    @property
    def run_tokens(self) -> int:
        """How many to answer at a time: enough for the GEMMs, and a bound on memory."""
        return 1024

    @abstractmethod
    def build(self, g: Graph) -> tuple[Node, Node]:
        """Declares inputs and parameters. Gives packed vectors, and how many each item has.

        For a tagger there is one vector for each word, however the word was cut into tokens.
        """


class Head(Part, ABC):
    answer: tuple[str, ...] = ("scores",)  # the outputs that a plain prediction asks for
    divisible = True  # the loss is a mean over the targets' rows, so a batch may be cut

    def pool(self, vectors: Node, lengths: Node) -> Node:
        """The rows that `build` works on. It has no parameters, and keeps a lone vector as it is.

        This much is computed only once over a frozen encoder.
        """
        return vectors

    @abstractmethod
    def build(self, g: Graph, x: Node, lengths: Node) -> dict[str, Node]:
        """Declares parameters, and gives outputs by name."""

    @abstractmethod
    def loss(
        self, g: Graph, outputs: Mapping[str, Node], lengths: Node, targets: Collection[str]
    ) -> Node:
        """Declares an input for each of `targets`, and gives the loss."""


class Recipe(NamedTuple):
    """How to train. The rate climbs to its peak over `warm_up`, and falls in a line to zero."""

    optimizer: Callable[[Graph], Optimizer]
    learning_rate: float
    epochs: int
    batch_size: int = 32
    warm_up: float = 0.05  # of the steps
    head_rate: float = 1  # times the learning rate, for the head's parameters
    step_tokens: int = 8192  # a longer batch is cut, and its gradients are summed
    long_steps: bool = False  # a step may take seconds, so Ctrl-C must not wait for its end
    frozen: bool = False  # the encoder runs once, and the head alone is trained
    # If so: of the network, its vectors and the targets, it may change the encoder's last layer,
    # and gives what that then makes of each example.
    adapt: Callable[..., Callable[[Array], Array]] | None = None
