"""What a model is made of.

    items -> Featurizer -> Encoder -> Head -> Objective -> a loss
             '--- a Backbone ---'     '- a Task -'  '--> answers, and their scores

An item is what gets an answer: a sentence's words, a text, or a pair of texts. An example is an
item as its featurizer holds it, and its `len` is its count of tokens. No part keeps a node, so one
part can be built into several graphs.
"""

from __future__ import annotations

import enum
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, Any, Callable, ClassVar, NamedTuple

import numpy as np

from ..._bridge.arrays import Array
from ..._functions.sequence.pooling import Pooling
from ..._ir.node import Node
from ..._optimizers.optimizers import Optimizer
from ..._runtime.graph import Graph
from ..._runtime.weights import Deferred
from ...layers._basic import Linear, dropped
from ..data.dataset import Dataset, Gold
from ..settings import Settings

if TYPE_CHECKING:
    from .network import Network

Fields = dict[str, Any]  # JSON, for a model's file
Outputs = dict[str, Node]
Targets = Mapping[str, Sequence[Array]]  # for each input of a loss, the rows of each example
HALVES = ("scores of words", "scores of bag")


class Form(enum.Enum):
    """Of a model's items. A finished checkpoint does not say which it was trained on."""

    TEXTS = "texts"
    PAIRS = "pairs"
    EITHER = "either"


class Examples(NamedTuple):
    examples: Sequence[Any]
    gold: Gold


class Part:
    version = 1  # the oldest format whose readers understand its fields, but for later settings

    def fields(self) -> Fields:
        """What a file must hold, beside the settings and the weights, to make this part again."""
        return {}


class Featurizer(Part, ABC):
    @abstractmethod
    def encode(self, items: Sequence[Any]) -> list[Any]:
        """An example for each item. Any thread may call it."""

    @abstractmethod
    def collate(
        self, examples: Sequence[Any], rng: np.random.Generator | None = None
    ) -> dict[str, Array]:
        """The encoder's inputs for a batch, which may be empty. Training gives `rng`, for noise."""

    def inputs_of(self, item: Any) -> dict[str, Array]:
        """Both steps for one item, for which a featurizer may have a quicker way."""
        return self.collate(self.encode((item,)))


class Encoder(Part, ABC):
    @property
    def run_tokens(self) -> int:
        """How many to answer at a time: enough for the GEMMs, and a bound on memory."""
        return 1024

    @abstractmethod
    def build(self, g: Graph) -> tuple[Node, Node]:
        """Declares inputs and parameters. Gives packed vectors, and how many each item has."""


class Head(NamedTuple):
    """A linear layer called `name`, on vectors that may be pooled first.

    The last `bag_width` cells, which come from a bag of n-grams, have a linear layer and a loss of
    their own, so that neither half learns to lean on the other. The scores are the mean.
    """

    dropout: float = 0
    name: str = "output"
    pooling: str | None = None
    bias: bool = True
    bag_width: int = 0
    # An embedder has no linear layer. Its vectors may be normalised, and then cut to a width.
    normalizes: bool = False
    width: int | None = None

    def pool(self, vectors: Node, lengths: Node) -> Node:
        """This much is computed only once over a frozen encoder."""
        return vectors if self.pooling is None else Pooling(self.pooling)(vectors, lengths)

    def scores(self, g: Graph, x: Node, count: int) -> dict[str, Node]:
        """The output "scores", and with a bag the `HALVES`."""

        def linear(name: str, x: Node) -> Node:
            return Linear(g, name, int(x.shape[1] or 0), count, self.bias)(dropped(x, self.dropout))

        if not self.bag_width:
            return {"scores": linear(self.name, x)}
        words = linear(self.name, x[:, : -self.bag_width])
        bag = linear("bag.output", x[:, -self.bag_width :])
        return {"scores": (words + bag) * 0.5, **dict(zip(HALVES, (words, bag)))}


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
    precision: str = "float32"  # of the products; the weights stay in float32
    frozen: bool = False  # the encoder runs once, and the head alone is trained
    # If so: of the network, its vectors and the targets, it may change the encoder's last layer,
    # and gives what that then makes of each example.
    adapt: Callable[..., Callable[[Array], Array]] | None = None


class Trunk(NamedTuple):
    """What a backbone gives a task."""

    featurizer: Featurizer
    encoder: Encoder
    head: Head  # the form of one that suits the encoder
    recipe: Callable[[int], Recipe]  # by default, for so many examples
    spare: Mapping[str, Any] = {}  # a checkpoint's tensors that we never use, but keep for others


class Backbone(ABC):
    """A source of trunks. A task asks for the one that it needs, so no backbone knows a task."""

    reads_text: ClassVar[bool]  # its featurizer takes a text whole, and not split into words

    @classmethod
    @abstractmethod
    def create(
        cls, settings: Settings, items: Sequence[Any], earlier: Network | None
    ) -> AbstractContextManager[Backbone]:
        """One to train on `items`. Whatever `earlier` knew must come first in its tables."""

    @classmethod
    @abstractmethod
    def restore(cls, settings: Settings, fields: Fields, tensors: Mapping[str, Any]) -> Backbone:
        """The one that wrote `fields`. The caller loads the tensors."""

    @abstractmethod
    def for_words(self, classes: int, others: int) -> Trunk:
        """A vector for each word, under a head with so many `classes` and `others` as weights."""

    @abstractmethod
    def for_texts(self, classes: int, exclusive: bool, form: Form) -> Trunk:
        """Vectors that the head pools for each item. With `exclusive`, an item has one class."""

    def for_ranking(self) -> Trunk:
        raise ValueError("a reranker needs a pretrained encoder")

    def for_vectors(self, prompts: Mapping[str, str]) -> Trunk:
        """The `prompts` join the checkpoint's own."""
        raise ValueError("vectors of texts need a pretrained encoder")


class Objective(ABC):
    """A loss, with the targets of each training example."""

    targets: Targets
    divisible = True  # the loss is a mean over the targets' rows, so a batch may be cut

    @abstractmethod
    def loss(self, g: Graph, outputs: Outputs) -> Node:
        """Declares its own inputs."""

    def inputs(self, chosen: Sequence[int]) -> dict[str, Array]:
        """For a batch of the examples."""
        return {
            name: np.concatenate([own[i] for i in chosen]) for name, own in self.targets.items()
        }


class Task(Part, ABC):
    """What is asked of a model. It may learn from training data until its network is built."""

    kind: ClassVar[str]  # its name in files
    answer: ClassVar[tuple[str, ...]]  # the outputs that `decode` takes, the chief one first
    head_class: ClassVar[str | None] = None  # how the name of its class in transformers ends

    def __init__(self, settings: Settings, reads_text: bool = True) -> None:
        """Refuses settings that do not suit it. `reads_text` is the backbone's."""
        self.settings = settings
        self.reads_text = reads_text

    def restore(self, fields: Fields) -> None:
        """Undoes `fields`."""

    def adopt(self, labels: list[str], problem: str | None) -> None:
        """Takes what a checkpoint's config says of a finished head."""
        self.restore({"classes": labels})

    def exported(self) -> Fields:
        """The reverse of `adopt`."""
        return {}

    def exported_tensors(self, tensors: Mapping[str, Deferred], head: Head) -> dict[str, Deferred]:
        return dict(tensors)

    @abstractmethod
    def trunk(self, backbone: Backbone) -> Trunk: ...

    @abstractmethod
    def build(self, g: Graph, head: Head, x: Node, lengths: Node) -> Outputs:
        """Declares the head's parameters, and gives outputs by name, from pooled vectors."""

    def featurize(self, featurizer: Featurizer, items: Sequence[Any]) -> list[Any]:
        return featurizer.encode(items)

    def decode(self, *outputs: Array) -> Any:
        """An answer for each example of a batch."""
        return outputs[0]

    def finish(self, examples: Sequence[Any], answers: list[Any]) -> list[Any]:
        """The answers for the items, from those for their examples."""
        return answers

    # What `fit` asks, in order.

    def read_to_learn(self, X: Any, y: Any) -> Dataset:
        """Reads the training data, whose form the rest must then have."""
        return self.read(X, y, "corpus")

    def read(self, X: Any, y: Any, name: str) -> Dataset:
        """Checks a user's data."""
        raise NotImplementedError(f"a {self.kind} cannot be trained")

    def study(self, data: Dataset) -> Dataset:
        """Sees all the training data before any is held out, and warns of what looks wrong."""
        return data

    def strata(self, data: Dataset) -> Sequence[Any]:
        """For each item, a key by which to hold out evenly; or nothing."""
        return ()

    def pose(self, data: Dataset) -> Dataset:
        """Settles the form of the answers, and gives the data as the network should see it."""
        return data

    def lessons(self, featurizer: Featurizer, data: Dataset) -> Examples:
        """Examples to train on, each with the gold answers for its rows."""
        return Examples(featurizer.encode(data.items), data.gold)

    def tests(self, featurizer: Featurizer, data: Dataset) -> Examples:
        """Likewise, to be scored on."""
        return self.lessons(featurizer, data)

    def objective(self, data: Dataset) -> Objective:
        raise NotImplementedError(f"a {self.kind} cannot be trained")

    def dev_score(self, network: Network, examples: Sequence[Any], gold: Gold) -> float:
        """Higher is better."""
        raise NotImplementedError(f"a {self.kind} has no score")

    def likelihoods(self, probabilities: Array, gold: Gold) -> Array:
        """The probability of each right answer, if the network has that output."""
        raise NotImplementedError(f"a {self.kind} has no probabilities")

    def sole_answer(self, network: Network, lessons: Examples) -> Any:
        """What a trained network says of every example, if it has collapsed; or None."""
        return None
