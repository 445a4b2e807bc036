"""A number for each text, or for each pair."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ..._bridge.arguments import as_instance, as_real
from ..._bridge.arrays import Array
from ..._ir.node import Node
from ..._runtime.graph import Graph
from ..._runtime.weights import Deferred
from ...metrics import RegressionScores, score_numbers
from ..data.dataset import Dataset, Gold
from ..data.pairs import as_score, refuse_thousands, scores_in
from ..network.network import Network
from ..network.parts import Backbone, Fields, Head, Objective, Outputs, Trunk
from ..settings import Settings
from ..training.objectives import SquaredError
from .texts import OfTexts


class Regression(OfTexts):
    """The head learns numbers of about 0 ± 1, and the output "scores" is in the user's units."""

    kind = "regressor"
    answer = ("scores",)
    version = 3
    names: Sequence[str] = ("LABEL_0",)  # of its outputs, of which a checkpoint may have several
    offset = 0.0
    scale = 1.0

    def __init__(self, settings: Settings, reads_text: bool = True) -> None:
        settings.refuse(("class_weight", "outside"), "a regressor has no labels")
        super().__init__(settings, reads_text)

    def fields(self) -> Fields:
        own = {"outputs": list(self.names), "offset": self.offset, "scale": self.scale}
        return {**super().fields(), **own}

    def restore(self, fields: Fields) -> None:
        super().restore(fields)
        self.names = as_instance(fields["outputs"], "outputs", list)
        self.offset = as_real(fields["offset"], "offset", -1e18, 1e18)
        self.scale = as_real(fields["scale"], "scale", 0, 1e19)

    def adopt(self, labels: list[str], problem: str | None) -> None:
        if problem != "regression":
            raise ValueError(f"it gives one of {len(labels)} classes, so Classifier loads it")
        self.restore({"outputs": labels, "offset": 0, "scale": 1})

    def exported(self) -> Fields:
        return {"labels": self.names, "problem_type": "regression"}

    def exported_tensors(self, tensors: Mapping[str, Deferred], head: Head) -> dict[str, Deferred]:
        """transformers has no place for the units but the head itself."""

        def in_units(name: str, offset: float) -> Deferred:
            own = tensors[name]
            cells = (own.fetch() * self.scale + offset).astype(own.dtype)
            return dataclasses.replace(own, fetch=cells.copy, rows=None)

        offsets = {f"{head.name}.weight": 0.0, f"{head.name}.bias": self.offset}
        return {**tensors, **{k: in_units(k, v) for k, v in offsets.items() if k in tensors}}

    def trunk(self, backbone: Backbone) -> Trunk:
        trunk = self.trunk_for(backbone, len(self.names), exclusive=False)
        if not trunk.head.bias and self.offset:  # which could then not be exported
            self.offset, self.scale = 0.0, float(np.hypot(self.offset, self.scale))
        return trunk

    def build(self, g: Graph, head: Head, x: Node, lengths: Node) -> Outputs:
        outputs = head.scores(g, x, len(self.names))
        return {name: own * self.scale + self.offset for name, own in outputs.items()}

    def gold(self, item: Any, given: Any, first: Any) -> list[float]:
        if len(self.names) > 1:
            raise ValueError(f"the checkpoint gives {len(self.names)} numbers, so it only predicts")
        return [as_score(given)]

    def described(self, data: Dataset, rows: Sequence[Any], y: Sequence[Any]) -> Dataset:
        refuse_thousands(y, data.path or "y")
        return super().described(data, rows, y)

    def strata(self, data: Dataset) -> Sequence[Any]:
        return data.gold

    def pose(self, data: Dataset) -> Dataset:
        if self.is_new:
            numbers = scores_in(data.gold)
            self.offset, self.scale = float(numbers.mean()), float(numbers.std())
            if not np.ptp(numbers):
                raise ValueError(f"every number is {numbers[0]:g}, so there is nothing to learn")
        return data

    def objective(self, data: Dataset) -> Objective:
        return SquaredError(scores_in(data.gold), data.weights)

    def scores(
        self, network: Network, examples: Sequence[Any], gold: Gold, weights: Array | None = None
    ) -> RegressionScores:
        return score_numbers(scores_in(gold), np.concatenate(network.answers(examples)), weights)

    def dev_score(self, network: Network, examples: Sequence[Any], gold: Gold) -> float:
        return self.scores(network, examples, gold).r2
