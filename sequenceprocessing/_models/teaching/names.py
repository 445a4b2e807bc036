"""Labels by their names: a text gets the one whose vector is nearest to its own."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ..._bridge.arguments import as_instance, as_label
from ..._bridge.arrays import FLOAT32, Array
from ..._checkpoints.architectures.readout import Normalize
from ..._runtime.weights import Deferred
from ..._text.labels import Label
from ..data.checking import as_column
from ..data.labels import name_of
from ..network.long import Reader
from ..network.network import Network
from ..pretrained.backbone import Pretrained
from ..pretrained.encoder import description_of
from ..tasks.classification import Classification, squashed
from ..tasks.familiarity import Familiarity, Frozen, crossed, sums_of
from ..tasks.nearest import directions
from .borrowing import Borrower
from .neighbours import spread

# Unrelated texts have a cosine of 0.1 for some encoders and of 0.8 for others. These show which.
UNRELATED = ("heavy rain", "tax law", "a violin", "my cousin", "boiled rice", "the engine")
SHARPNESS = 20  # a label's score, from an unrelated text to the name itself
RELATED = 0.3  # how far along that way a label that is decided alone becomes likely
EVENNESS = 0.8  # 1 would give every label as many of the unlabelled texts
WORTH = 3  # of a name, in unlabelled texts

_JOINT = re.compile(r"_+|(?<=[a-z]{2})(?=[A-Z][a-z])")


def described(labels: Any, template: str, in_words: bool) -> dict[Label, str]:
    """Each label's text. With `in_words`, a name such as card_lost or CardLost is taken apart."""
    if "{}" not in as_instance(template, "template", str):
        raise ValueError(f"template: expected {{}} where the label goes, got {template!r:.60}")
    if isinstance(labels, Mapping):
        given = list(labels.items())
    else:
        names = as_column(labels, "labels", "a list of names, or a dict of descriptions")
        given = [(name, name) for name in names]
    texts: dict[Label, str] = {}
    seen = set()
    for name, text in given:
        label = as_label(name, "labels")
        if not isinstance(text, str) or not text.strip():
            kind = ValueError if isinstance(text, str) else TypeError
            raise kind(f"labels: expected a name or a description of {label!r}, got {text!r:.40}")
        if name_of(label) in seen:
            raise ValueError(f"labels: {label!r} is given twice")
        seen.add(name_of(label))
        is_joined = in_words and text == name
        texts[label] = template.replace("{}", _JOINT.sub(" ", text) if is_joined else text)
    return texts


def vectors_of(network: Network, items: Sequence[Any], name: str, bar: Any = None) -> Array:
    """The directions of what a network's head reads."""
    return directions(Reader(network, "pooled", name).rows(items, bar), name)


def head_of(embedder: Network, centres: Array) -> tuple[Array, Array]:
    """A weight and a bias that score a vector by its cosine to each of the centres."""
    others = vectors_of(embedder, UNRELATED, "labels")
    floor = (others @ others.T)[np.triu_indices(len(others), 1)].mean()
    span = max(1 - floor, 1e-3)
    return centres * (SHARPNESS / span), np.full(
        len(centres), -SHARPNESS * (floor / span + RELATED)
    )


def _evened(scores: Array) -> Array:
    """Probabilities with which the labels are nearly as common as each other.

    Some names are near to every text, and would otherwise take most of them.
    """
    bias = np.zeros(scores.shape[1])
    for _ in range(20):
        bias = EVENNESS * (bias - np.log(squashed(scores + bias).mean(0) * len(bias) + 1e-30))
    return squashed(scores + bias)


def learn_centres(task: Classification, names: Array, vectors: Array) -> Array:
    """Moves each name towards the unlabelled texts that seem to be its own.

    They also show the task which texts are familiar.
    """
    texts, labels = (directions(own - own.mean(0), "texts") for own in (vectors, names))
    votes = spread(vectors, _evened(SHARPNESS * texts @ labels.T))
    best = votes.argmax(1)
    centres = WORTH * names
    np.add.at(centres, best, votes.max(1, keepdims=True) * vectors)

    space, groups, count = Frozen(), (best[:, None] + 1).tolist(), len(names) + 1
    if len(scores := crossed(space, vectors, groups, count)):
        sums = sums_of(space, vectors, groups, count, range(len(groups)))
        task.familiarity = Familiarity(space, sums, scores)
    return directions(centres, "labels")


class OverVectors(Borrower):
    """A linear head on an embedder. Its file is that of any classifier with a frozen encoder."""

    def __init__(self, embedder: Network, task: Classification, weight: Array, bias: Array) -> None:
        description = description_of(embedder)
        readout = description.readout.unnormalized().then(Normalize())
        trunk = task.trunk(Pretrained(task.settings, description._replace(readout=readout), {}))
        super().__init__(embedder, trunk, task, weight.shape[1])
        self.weight = weight.astype(FLOAT32)
        self.bias = bias.astype(FLOAT32)
        self.head = {f"{trunk.head.name}.weight": self.weight, f"{trunk.head.name}.bias": self.bias}
        self.head_parameters = set(self.head)

    def pooled_and_scores(self, examples: Sequence[Any]) -> tuple[Array, Array]:
        vectors = directions(self.lent(examples, "pooled"), "texts")
        # Unlike a BLAS, this sums each row in one order, whatever its neighbours.
        return vectors, np.einsum("ij,kj->ik", vectors, self.weight) + self.bias

    def tensors(self) -> dict[str, Deferred]:
        head = {name: Deferred(own.shape, own.dtype, own.copy) for name, own in self.head.items()}
        return {**super().tensors(), **head}
