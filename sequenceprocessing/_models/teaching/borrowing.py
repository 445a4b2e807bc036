"""A classifier that answers through another model's programs."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..._bridge.arrays import INT64, Array
from ..._runtime.graph import Graph
from ..._runtime.weights import Deferred
from ..network.network import Network
from ..network.parts import Trunk
from ..tasks.classification import ANSWERS, Classification, squashed


class Borrower(Network, ABC):
    """It builds no encoder and copies no weights, so a server can make one for each request."""

    task: Classification

    def __init__(self, lender: Network, trunk: Trunk, task: Classification, width: int) -> None:
        self.lender = lender
        self.trunk = trunk
        self.featurizer = trunk.featurizer
        self.encoder = trunk.encoder
        self.task = task
        self.precision = lender.precision
        self.graph = Graph()  # only to give the outputs their shapes
        widths = dict.fromkeys(ANSWERS, len(task.classes))
        widths.update(
            {f"{name} and pooled": widths[name] + width for name in ANSWERS}, pooled=width
        )
        self.outputs = {name: self.graph.input(name, ("items", widths[name])) for name in widths}
        self.head_parameters = lender.head_parameters

    @abstractmethod
    def pooled_and_scores(self, examples: Sequence[Any]) -> tuple[Array, Array]: ...

    def run_batch(self, examples: Sequence[Any], names: tuple[str, ...]) -> list[Array]:
        pooled, scores = self.pooled_and_scores(examples)
        outputs = {"scores": scores, "probabilities": squashed(scores, self.task.multi_label)}
        outputs.update({f"{own} and pooled": np.hstack([outputs[own], pooled]) for own in ANSWERS})
        outputs.update(pooled=pooled, lengths=np.ones(len(scores), INT64))
        return [np.ascontiguousarray(outputs[name]) for name in names]

    def run_one(self, item: Any, *names: str) -> list[Array]:
        return self.run_batch(self.featurize([item]), names)

    def lent(self, examples: Sequence[Any], name: str) -> Array:
        """One of the lender's outputs."""
        return np.concatenate([rows for (rows,) in self.lender.run(examples, name)])

    def tensors(self) -> dict[str, Deferred]:
        return self.lender.tensors()
